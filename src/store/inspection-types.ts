// What the published declarations need of inspection.ts. They must not reach drizzle, which users do not install.

/** Where a page ended: the time and the id of its last row. */
export type Position = readonly [at: string, id: string]

export interface Slice {
  /** Undefined for all of them. */
  readonly namespace: string | undefined
  readonly after: Position | undefined
  readonly limit: number
}

export type Status = "fresh" | "stale" | "expired"
export type ReceiptState = "done" | "running" | "doubt" | "retry"
export type RunOutcome = "hit" | "partial" | "miss" | "failed"
