// What a `once` write leaves behind in its step.
import { FOREVER } from "../../values/limits.ts"
import type { Outcome } from "./outcome.ts"

/** A receipt as the step that claimed or found it knows it. */
export interface Receipt {
  readonly id: string
  /** The idempotency key. */
  readonly act: string
  /** The act whose marks do not outdate this step's task. It is null if another task performed the write. */
  readonly ownAct: string | null
  /** False under `once: "session"`, whose receipt no later run finds. */
  readonly isLasting: boolean
  readonly expiresAt: number
  readonly try: number
}

type Result = Pick<Outcome, "text" | "status" | "at" | "ms" | "barred" | "taint" | "print" | "spend" | "isPrivate">

/** A write with a lasting receipt is valid for as long as that receipt is. What it read while it ran does not matter. */
export function receiptOutcome(result: Result, tool: string, writes: readonly string[], receipt: Receipt): Outcome {
  const outcome = { ...result, writes, reads: [], cacheUntil: 0, oldest: FOREVER }
  if (!receipt.isLasting)
    return { ...outcome, until: 0, barred: result.barred ?? "it runs once per session", taint: "write" }
  const acts = result.status === "ok" ? [[receipt.id, tool, receipt.ownAct] as const] : undefined
  return { ...outcome, until: receipt.expiresAt, acts }
}
