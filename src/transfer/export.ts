// Exports a store, a namespace or some tasks. The export is a snapshot of one instant, even while workers go on writing.
import * as Effect from "effect/Effect"
import type { Engine } from "../engine/index.ts"
import type { StoreError } from "../store/database.ts"
import { schemaVersion } from "../store/migrate.ts"
import { withStaging } from "../store/transfer/staging.ts"
import { taskIdFor } from "../values/keys.ts"
import { type Row, Writer } from "./format.ts"

export type Progress = (done: number, total: number) => void

export interface ExportOptions {
  /** Without this and `keys`, the whole store is exported. */
  readonly namespace?: string | undefined
  /** Only these tasks and those inside them, of `namespace` or else the engine's. */
  readonly keys?: readonly string[] | undefined
  readonly onProgress?: Progress | undefined
}

/** Hands `write` whole lines, a few megabytes at a time. Answers with the number of rows of each table. */
export function exportStore<E>(
  engine: Engine,
  write: (text: string) => Effect.Effect<unknown, E>,
  { keys, namespace = keys && engine.root.namespace, onProgress }: ExportOptions = {},
): Effect.Effect<Record<string, number>, E | StoreError> {
  const tasks = keys?.map((key) => taskIdFor(namespace ?? "", key))
  return withStaging(
    engine.store.database,
    Effect.fnUntraced(function* (staging) {
      const exportedAt = new Date().toISOString()
      const { rows, clock } = yield* staging.snapshot({ namespace, tasks })
      const writer = new Writer()
      const counts: Record<string, number> = {}
      yield* write(writer.header({ schema: schemaVersion, exportedAt, namespace: namespace ?? null, clock, rows }))
      for (let done = 0, after = 0; done < rows; ) {
        let text = ""
        for (const { n, table, json } of yield* staging.page(after)) {
          text += writer.row(table, JSON.parse(json) as Row)
          counts[table] = (counts[table] ?? 0) + 1
          after = n
          done++
        }
        yield* write(text)
        onProgress?.(done, rows)
      }
      return counts
    }),
  )
}
