// The rules of `once` writes that need no store: which receipt stands for a call, and what such a step leaves behind.
import * as Option from "effect/Option"
import type { TaskReceipt } from "../../store/writes.ts"
import { callIdFor, canonicalArguments } from "../../values/keys.ts"
import { FOREVER } from "../../values/limits.ts"
import type { Definition } from "./definition.ts"
import { type Call, identityText } from "./identity.ts"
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

/** A write that has a lasting receipt is answered by that alone, whatever it read on the way. */
export function receiptOutcome(result: Result, tool: string, writes: readonly string[], receipt: Receipt): Outcome {
  const outcome = { ...result, writes, reads: [], cacheUntil: 0, oldest: FOREVER }
  if (!receipt.isLasting)
    return { ...outcome, until: 0, barred: result.barred ?? "it runs once per session", taint: "write" }
  const acts = result.status === "ok" ? [[receipt.id, tool, receipt.ownAct] as const] : undefined
  return { ...outcome, until: receipt.expiresAt, acts }
}

/** The receipts that earlier runs of a task hold for one `once: "task"` tool. */
export class EarlierWrites {
  readonly ids: ReadonlySet<string>
  /** Those that this run may not have asked for again, latest first. */
  readonly #unasked: TaskReceipt[]
  #firstUnasked = 0
  /** By what the tool's `key` makes of their arguments. */
  readonly #byKey = new Map<string, Array<{ readonly receipt: TaskReceipt; readonly identity: string }>>()

  constructor(definition: Definition, receipts: readonly TaskReceipt[]) {
    this.ids = new Set(receipts.map(({ id }) => id))
    this.#unasked = [...receipts]
    // The stored arguments are masked and may be cut off, so a `key` may well throw on them.
    const index = Option.liftThrowable((receipt: TaskReceipt) => {
      const args = JSON.parse(receipt.args) as unknown[]
      const key = identityText(definition, args)
      this.#byKey.set(key, this.#byKey.get(key) ?? [])
      this.#byKey.get(key)?.push({ receipt, identity: canonicalArguments(args, "args") })
    })
    if (definition.isKeyed && !definition.isRemote) receipts.forEach(index)
  }

  /** A receipt that this run has not asked for again. While there is one, a write without a `key` may be it in other words. */
  unasked(asked: ReadonlySet<string>): TaskReceipt | undefined {
    let first = this.#unasked[this.#firstUnasked]
    while (first && asked.has(first.id)) first = this.#unasked[++this.#firstUnasked]
    return first
  }

  /**
   * The receipt of a call that was made before the tool had its `key`, and that the key says is the same act. Without
   * this, adding `key: (to) => to` would send the email once more. The digest proves that the stored arguments are exact.
   */
  sameAct({ definition, args, namespace, partition }: Call): TaskReceipt | undefined {
    if (this.#byKey.size === 0) return undefined
    return this.#byKey
      .get(identityText(definition, args))
      ?.find(
        ({ receipt, identity }) =>
          receipt.call === callIdFor(namespace, "tool", definition.name, partition, identity, undefined),
      )?.receipt
  }
}
