// What the two heartbeats say to each other, and the statement that both send. Times are `performance.now()`, which
// counts from the start of the process in every thread.
import type { Address, Statement } from "../driver.ts"
import { type RoutineCall, routine } from "../routine.ts"

/** How to keep a set of holders alive. */
export type Renewal =
  | { readonly kind: "leases"; readonly store: Address }
  /** For one holder. The statement answers "true" while that holder still has what it holds. */
  | { readonly kind: "statement"; readonly store: Address; readonly statement: Statement }
  | { readonly kind: "http"; readonly url: string; readonly headers: Readonly<Record<string, string>> }

/** From the main thread. An order with only a holder drops it. */
export type Order =
  | readonly [holder: string, key: string, askedAt: number]
  | readonly [holder: string]
  | Pick<Renewed, "holders" | "askedAt">

export interface Renewed {
  readonly holders: readonly string[]
  readonly askedAt: number
  readonly answeredAt: number
}

export type Held = ReadonlyArray<readonly [holder: string, lease: { readonly key: string }]>

const renew = routine("_renew", { keys: "text[]", holders: "text[]", ms: "float8" })

/** Answers with the holders that still have their lease. */
export const renewLeases = (held: Held, ms: number): RoutineCall =>
  renew({ keys: held.map(([, { key }]) => key), holders: held.map(([holder]) => holder), ms })
