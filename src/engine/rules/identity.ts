// What makes two calls the same. Call ids, slots and receipt ids are a stored format, so their digests never change.
import { checkNoHoles, keyFrom } from "../../values/holes.ts"
import { businessKey, callIdFor, canonical, canonicalArguments, digest } from "../../values/keys.ts"
import type { Definition } from "./definition.ts"
import { type Checked, checked } from "./fields.ts"
import type { Mode } from "./options.ts"
import type { Partitioning } from "./partition.ts"

/** Where and by whom a call is made. */
export interface Circumstances {
  readonly namespace: string
  readonly mode: Mode
  readonly engineVersion: string
  /** The tool's own, or else for a read the engine's. */
  readonly partitioning: Partitioning | undefined
  readonly partitionValue: unknown
  /** It is made inside a task or a session. */
  readonly isInScope: boolean
  /** Its session lists the tool in `exclude`. */
  readonly isExcluded: boolean
}

export interface Call extends Omit<Circumstances, "engineVersion" | "partitionValue"> {
  readonly definition: Definition
  readonly args: readonly unknown[]
  /** A digest of namespace, tool, partition and arguments. */
  readonly id: string
  /** The id and the versions: what a result is kept under in a session and in the per-call cache. */
  readonly key: string
  /** In canonical form. */
  readonly partition: string
  /** The canonical business key of a write that has one. */
  readonly business: string | undefined
  /** That business key as its `once` function returned it. */
  readonly businessValue?: unknown
}

function partitionOf({ name }: Definition, { partitioning, partitionValue }: Circumstances): string {
  if (!partitioning || partitioning.by === "shared") return ""
  return canonical(checkNoHoles(partitionValue, `partition of "${name}"`), "partition")
}

/** What the tool's `key` or `once` function makes of a call's arguments. */
export function applied(definition: Definition, option: "key" | "once", args: readonly unknown[]): unknown {
  const fn = definition[option]
  if (typeof fn !== "function") return undefined
  return definition.isRemote ? fn(...args) : keyFrom(fn, args, `${option} of "${definition.name}"`)
}

const OF_READ = { keepsSortOrder: true }

/** The canonical text of what identifies a call: its `key`, or else its arguments. */
export function identityText(definition: Definition, args: readonly unknown[]): string {
  const { kind, key } = definition
  const options = kind === "write" ? undefined : OF_READ
  if (key) return canonical(applied(definition, "key", args), "key", options)
  return canonicalArguments(args, kind === "step" ? "inputs" : "args", options)
}

export const identify = (definition: Definition, args: readonly unknown[], where: Circumstances): Checked<Call> =>
  checked(() => {
    const { name, kind, once, version } = definition
    const { namespace, mode, partitioning, isInScope, isExcluded } = where
    const partition = partitionOf(definition, where)
    const businessValue = typeof once === "function" ? applied(definition, "once", args) : undefined
    const business = typeof once === "function" ? businessKey(name, businessValue) : undefined
    const role = kind === "step" || kind === "task" ? kind : "tool"
    const id = callIdFor(namespace, role, name, partition, identityText(definition, args), business)
    const key = id + version + where.engineVersion
    return {
      definition,
      args,
      id,
      key,
      partition,
      business,
      businessValue,
      namespace,
      mode,
      partitioning,
      isInScope,
      isExcluded,
    }
  })

/** A `task.step` without `inputs`. It depends on every step that finished before it. */
export const hasNoInputs = ({ definition, args }: Call): boolean => definition.kind === "step" && args.length === 0

export const mayReuse = (call: Call): boolean => call.definition.ttl !== 0 && call.mode !== "off" && !call.isExcluded

/** A read without a partition may depend on who is calling, so inside a scope its result stays in that scope. */
export const mayShare = ({ definition: { kind }, partitioning, isInScope }: Call): boolean =>
  kind === "pure" || (kind === "read" && (partitioning !== undefined || !isInScope))

/** Where a recording keeps a step: under its call and the count of equal calls before it, within the step around it. */
export const slotFor = (id: string, occurrence: number, outerSlot?: string): string =>
  outerSlot === undefined ? `${id}#${occurrence}` : digest(`${outerSlot}${id}#${occurrence}`)

/** Only for the slot of a top-level step. */
export const callIdOf = ({ slot }: { readonly slot: string }): string => slot.slice(0, slot.indexOf("#"))

/** Where a session that has an id keeps a result for its other processes. */
export const sessionKey = (sessionId: string, { key }: Call): string => digest(JSON.stringify([sessionId, key]))

export interface ReceiptName {
  readonly once: "session" | "task" | "key"
  readonly receipt: string
  /** The id of the call that it stands for. */
  readonly call: string
}

/** The receipt that stands for a write, if it has one here. It holds no version, so a deploy repeats no write. */
export function receiptFor(
  call: Call,
  taskId: string | undefined,
  sessionId: string | undefined,
): ReceiptName | undefined {
  const { definition, namespace, id, partition, business } = call
  const named = (once: ReceiptName["once"], ...parts: string[]) => ({
    once,
    receipt: digest(JSON.stringify([once, ...parts])),
    call: id,
  })
  if (business !== undefined) return named("key", namespace, definition.name, partition, business)
  if (definition.once === "task" && taskId) return named("task", taskId, id)
  return definition.once && sessionId ? named("session", sessionId, id) : undefined
}
