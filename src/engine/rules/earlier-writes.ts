// What the receipts of a task's earlier runs mean for a `once: "task"` write that has no receipt of its own.
import * as Option from "effect/Option"
import type { TaskReceipt } from "../../store/writes.ts"
import type { Resemblance } from "../../values/errors.ts"
import { callIdFor, canonicalArguments } from "../../values/keys.ts"
import { limits } from "../../values/limits.ts"
import { readableJson } from "../../values/readable.ts"
import { MASK } from "../../values/secrets.ts"
import { applied, type Call, identityText } from "./identity.ts"

export type Comparison =
  | { readonly _tag: "New" }
  /** It is the act of this receipt, which was made before the tool had its `key`. */
  | { readonly _tag: "Same"; readonly receipt: TaskReceipt }
  | { readonly _tag: "Unclear"; readonly receipt: TaskReceipt; readonly why: Resemblance }

/** What this run has done so far. */
export interface Asking {
  /** The receipts that it has asked for. */
  readonly asked: ReadonlySet<string>
  /** It was handed a one-off without inputs, and no step has run since it began. */
  readonly mayHoldOtherItem: boolean
}

const NEW = { _tag: "New" } as const

/** Finds the first receipt that has not been asked for. It passes over each one only once. */
function unaskedAmong(receipts: readonly TaskReceipt[]) {
  let first = 0
  return (asked: ReadonlySet<string>): TaskReceipt | undefined => {
    while (asked.has(receipts[first]?.id as string)) first++
    return receipts[first]
  }
}

/** Stored arguments are masked and may be cut off, so reading them or giving them to a `key` may throw. */
const attempt = <A>(work: () => A): A | undefined => Option.getOrUndefined(Option.liftThrowable(work)())

const idWith = ({ namespace, definition, partition }: Call, identity: string): string =>
  callIdFor(namespace, "tool", definition.name, partition, identity, undefined)

const idWithoutKey = (call: Call, args: readonly unknown[]): string | undefined =>
  attempt(() => idWith(call, canonicalArguments(args, "args")))

/** Whether the key is just the arguments, as in `key: (...args) => args`. Every call then keeps the receipt that it had. */
function keyIsArguments(call: Call, unkeyedId: string | undefined): boolean {
  const { definition, args } = call
  if (!definition.isRemote) return call.id === unkeyedId
  // With a key, a client sends only the masked form of its arguments.
  const shown = (value: unknown) =>
    readableJson(value, { redact: definition.redact, maxBytes: limits.shownArgumentBytes })
  return shown(applied(definition, "key", args)) === shown(args)
}

/** Applies the tool's `key` to the receipts that were made without one. Those that it cannot be applied to are unclear. */
function rekey(call: Call, receipts: readonly TaskReceipt[]) {
  const { definition } = call
  const byId = new Map<string, TaskReceipt>()
  const unclear: TaskReceipt[] = []
  for (const receipt of receipts) {
    if (receipt.isKeyed) continue
    const args = attempt(() => JSON.parse(receipt.args) as unknown[])
    const id = definition.isRemote ? undefined : args && attempt(() => idWith(call, identityText(definition, args)))
    // The digest proves that the stored arguments are exact.
    const isExact = args !== undefined && idWithoutKey(call, args) === receipt.call
    // Schema 1 did not note whether there was a key. There was, if the arguments are whole and yet do not give the digest.
    const isWhole = !receipt.args.includes(MASK) && !receipt.args.includes("…")
    const wasKeyed = receipt.isKeyed === null && (definition.isRemote ? isWhole && !isExact : id === receipt.call)
    if (isExact && id) byId.set(id, byId.get(id) ?? receipt)
    else if (!wasKeyed) unclear.push(receipt)
  }
  return { byId, unclear: unaskedAmong(unclear) }
}

/** The receipts that earlier runs of a task hold for one tool. */
export class EarlierWrites {
  /** The ids of the receipts that keep a write from running. */
  readonly ids: ReadonlySet<string>
  readonly #receipts: readonly TaskReceipt[]
  /** The receipts of writes that are known to have done nothing. Asking for one again is no rewording, so it may run. */
  readonly #tried: ReadonlySet<string>
  readonly #byCall: ReadonlyMap<string, TaskReceipt>
  readonly #unasked: ReturnType<typeof unaskedAmong>
  readonly #rekeyedByPartition = new Map<string, ReturnType<typeof rekey>>()

  /** `receipts` must have the latest first. */
  constructor(receipts: readonly TaskReceipt[]) {
    this.#receipts = receipts.filter(({ holds }) => holds)
    this.#tried = new Set(receipts.flatMap(({ holds, id }) => (holds ? [] : id)))
    this.ids = new Set(this.#receipts.map(({ id }) => id))
    this.#byCall = new Map(this.#receipts.map((receipt) => [receipt.call, receipt]))
    this.#unasked = unaskedAmong(this.#receipts)
  }

  /** `own` is the receipt that the call would get. */
  compare(call: Call, own: string, { asked, mayHoldOtherItem }: Asking): Comparison {
    if (this.ids.has(own)) return NEW
    const unclear = (receipt: TaskReceipt | undefined, why: Resemblance): Comparison | undefined =>
      receipt && !this.#tried.has(own) ? { _tag: "Unclear", receipt, why } : undefined
    if (!call.definition.isKeyed) return unclear(this.#unasked(asked), "reworded") ?? NEW

    const rekeyed = this.#rekeyedByPartition.get(call.partition) ?? rekey(call, this.#receipts)
    this.#rekeyedByPartition.set(call.partition, rekeyed)
    const unkeyedId = idWithoutKey(call, call.args)
    const same = rekeyed.byId.get(call.id) ?? this.#byCall.get(unkeyedId ?? "")
    if (same && !same.isKeyed) return { _tag: "Same", receipt: same }
    return (
      unclear(keyIsArguments(call, unkeyedId) ? undefined : rekeyed.unclear(asked), "key added") ??
      unclear(mayHoldOtherItem ? this.#unasked(asked) : undefined, "other item") ??
      NEW
    )
  }
}
