// What the store needs of a database. Every value crosses as Postgres's own text, so both drivers behave alike.
import type { Folder } from "./embedded/layout.ts"
import type { Server } from "./url.ts"

export type Cell = string | null

export interface Statement {
  readonly sql: string
  readonly params?: readonly Cell[]
}

export interface Table {
  /** `type` is the column's type OID. */
  readonly columns: ReadonlyArray<{ readonly name: string; readonly type: number }>
  readonly rows: Cell[][]
}

/** Plain data from which another thread can reach the same database. */
export type Address = { readonly server: Server; readonly timeoutMs: number } | { readonly folder: Folder }

export interface Driver {
  /** A database in memory has none. */
  readonly address?: Address
  /** One of the engine's fixed statements: prepared, and under the deadline. It answers with its text cells, row by row. */
  call(sql: string, params: readonly Cell[]): Promise<Cell[]>
  /** Any statements, in one transaction, for as long as they take. */
  run(statements: readonly Statement[]): Promise<Table[]>
  /** Several statements in one string, which opens and commits its own transaction. */
  script(sql: string): Promise<void>
  /** Only for a database that has no autovacuum. */
  vacuum?(): Promise<void>
  close(): Promise<void>
}

export const TIMED_OUT = "TIMED_OUT"

export const failure = (code: string | undefined, message: string): Error => Object.assign(new Error(message), { code })

export const codeOf = (error: unknown): string | undefined =>
  typeof error === "object" && error !== null && "code" in error && typeof error.code === "string"
    ? error.code
    : undefined
