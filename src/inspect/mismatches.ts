// The stored results that proved wrong.
import type { Engine } from "../engine/index.ts"
import type { Finder } from "../store/mismatches.ts"
import type { Difference } from "./differences.ts"
import { withQueries } from "./queries.ts"
import { type Inspection, isoOf, type Page, type Paging, paged, type Search, wordsOf } from "./request.ts"

export interface Mismatch {
  readonly namespace: string
  readonly tool: string
  readonly args: unknown
  /** The task that called it. */
  readonly key: string | null
  readonly reads: string[]
  /** `before` is the stored result, and `after` is the live one. */
  readonly differences: Difference[]
  readonly foundBy: Finder
  readonly readAt: string
  readonly foundAt: string
}

export const mismatches = (engine: Engine, options: Paging & Search = {}): Inspection<Page<Mismatch>> =>
  withQueries(({ listMismatches }) =>
    paged(
      engine,
      options,
      (slice) => listMismatches(engine.store.database, slice, wordsOf(options)),
      ({ namespace, tool, args, key, reads, differences, foundBy, readAt, at }) => ({
        namespace,
        tool,
        args: JSON.parse(args) as unknown,
        key,
        reads: JSON.parse(reads) as string[],
        differences: JSON.parse(differences) as Difference[],
        foundBy,
        readAt: isoOf(readAt),
        foundAt: isoOf(at),
      }),
    ),
  )
