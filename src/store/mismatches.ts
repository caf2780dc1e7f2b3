// Storing mismatches. The SQL is in migrations/routines/audits.sql.
import { attempt, type Database, type Op } from "./database.ts"
import { routine } from "./routine.ts"

export type Finder = "audit" | "sample" | "refresh"

/** How the copies of a stored result, and the results that were made from it, are recognised. */
export interface WrongResult {
  /** Its call's key in the per-call cache. */
  readonly key: string
  /** The SHA-256 of its text. */
  readonly hash: string
  readonly oldest: number
  /** When it was read, in the same text as in its `meta`. */
  readonly at: string
  readonly lineage: string
  /** One of its key spaces, or empty. */
  readonly space: string
  /** The names of the tools that it called. */
  readonly inner: readonly string[]
  /** The key spaces that tell open sessions of it. */
  readonly signals: readonly string[]
}

/** A row of `_mismatches`, under its column names. */
export interface NewMismatch {
  readonly id: string
  readonly tool: string
  readonly args: string
  readonly task_key: string | undefined
  readonly reads: readonly string[]
  readonly differences: string
  readonly found_by: Finder
  readonly read_at: number
  readonly result: WrongResult
}

const mismatch = routine("_mismatch", { namespace: "text", found: "json" })

/** It looks through the namespace's recordings and entries, so it is not held to the time limit of the engine's calls. */
export const storeMismatches = (database: Database, namespace: string, found: readonly NewMismatch[]): Op<unknown> =>
  attempt(() => database.run([mismatch({ namespace, found })]))
