// A tool's options, checked once and turned into what every call needs.
import { isAsyncFunction } from "node:util/types"
import { toMillisOr } from "../values/duration.ts"
import { InvalidInput, PartitionRequired } from "../values/errors.ts"
import { canonical, digest } from "../values/keys.ts"
import { defaults } from "../values/limits.ts"
import type { Matcher } from "../values/matcher.ts"
import { EVERYTHING, toSpaces } from "../values/spaces.ts"
import { checkChoice, checkName, checkOptions } from "../values/text.ts"
import type { KeySpaces, Output, ReadOptions, StepOptions, ToolOptions, WriteOptions } from "./options.ts"

type Args = readonly unknown[]
type AnyOptions = Omit<ReadOptions<Args, unknown>, "kind"> & Partial<Omit<WriteOptions<Args, unknown>, "kind">>

/** A `step` is a one-off of `task.step`; a `task` is a nested task, seen from the one around it. */
export type Kind = "pure" | "read" | "write" | "step" | "task"

/** The kinds whose results outlive a recording: in a session's memory and in the per-call cache. */
export const isCacheable = (kind: Kind): boolean => kind === "read" || kind === "pure"

/** Not a write: that is often a log line, or the last turn's, and so differs between runs of one branch. */
export const marksBranch = ({ kind }: Definition): boolean => kind !== "write"

export interface Definition {
  readonly name: string
  readonly kind: Kind
  readonly ttl: number | undefined
  /** "v" and a digest of the version that the author gave, or "s" and a digest of the source. */
  readonly version: string
  /** What has versions: the name, and the partition if that is fixed. */
  readonly lineage: string
  readonly isPartitioned: boolean
  /** Its partition is a function of no instance, so it reads who is calling from its surroundings. */
  readonly followsCaller: boolean
  /** In canonical form. */
  readonly partition: (instance: unknown) => string
  readonly reads: (args: Args) => string[]
  readonly writes: (args: Args) => string[]
  readonly key: AnyOptions["key"]
  /** Its author has said what makes two calls identical. */
  readonly isKeyed: boolean
  readonly cacheIf: AnyOptions["cacheIf"]
  readonly stream: boolean
  /** Its step may have to outlast its call, because its result may be a stream that matters. */
  readonly mayStream: boolean
  readonly semantic: Matcher | undefined
  readonly output: Output | undefined
  readonly cost: number | undefined
  readonly redact: ReadonlyArray<string | number>
  readonly store: boolean
  readonly once: WriteOptions<Args, unknown>["once"]
  readonly idempotent: boolean
  readonly retryIf: AnyOptions["retryIf"]
  readonly receiptTtl: number
}

const resultOptions = ["version", "cacheIf", "stream", "output", "cost", "redact", "store"]
const toolOptions = ["name", "kind", "partition", "key", "reads", "writes", ...resultOptions]
const readOptions = new Set([...toolOptions, "ttl", "semantic"])
const writeOptions = new Set([...toolOptions, "once", "idempotent", "retryIf", "receiptTtl"])
const stepOptions = new Set([...resultOptions, "inputs", "ttl"])

export const versionOf = (version: unknown, field: string): string | undefined => {
  if (version === undefined) return undefined
  if (typeof version === "string" || typeof version === "number") return digest(String(version)).slice(0, 12)
  throw new InvalidInput(field, "must be a string or a number.")
}

export function checkMatcher(matcher: Matcher | undefined, field: string): Matcher | undefined {
  if (matcher === undefined || typeof matcher?.split === "function") return matcher
  throw new InvalidInput(field, `must be made by semantic() from "reprise/semantic".`)
}

function spacesOf(option: KeySpaces<Args> | undefined, field: string, fallback: string[]): (args: Args) => string[] {
  if (typeof option === "function") return (args) => toSpaces(option(...args), field)
  const spaces = option === undefined ? fallback : toSpaces(option, field)
  return () => spaces
}

/** A misspelt field or a missing `return` would otherwise make all calls one. */
const keyOf = ({ name, key }: AnyOptions): Definition["key"] =>
  key &&
  ((...args) => {
    const value = key(...args)
    if (value !== undefined || args[0] === undefined) return value
    throw new InvalidInput(
      `key of "${name}"`,
      "returned undefined. Return what identifies the call, or null if nothing does.",
    )
  })

function partitionOf({ name, partition }: AnyOptions, isMethod: boolean): Definition["partition"] {
  if (typeof partition === "function")
    return (instance) => {
      const value = partition(instance)
      if (value === undefined) throw new InvalidInput(`partition of "${name}"`, "returned undefined.")
      return canonical(value, "partition")
    }
  const fixed = partition === undefined || partition === "shared" ? "" : canonical(partition, "partition")
  if (partition !== undefined || !isMethod) return () => fixed
  let first: WeakRef<object> | undefined
  return (instance) => {
    if (instance) first ??= new WeakRef(instance)
    if (first?.deref() !== instance)
      throw new PartitionRequired(name, "is a method that was called on a second instance")
    return fixed
  }
}

function define(kind: Kind, options: AnyOptions, source: string, isMethod = false): Definition {
  const { name, cost, redact = [] } = options
  const field = (option: string) => `${option} of "${name}"`
  for (const option of ["key", "cacheIf", "retryIf"] as const)
    if (options[option] !== undefined && (typeof options[option] !== "function" || isAsyncFunction(options[option])))
      throw new InvalidInput(field(option), "must be a function, and not an async one.")
  if (cost !== undefined && !(Number.isFinite(cost) && cost >= 0))
    throw new InvalidInput(field("cost"), "must be a number, 0 or more.")
  if (options.output !== undefined && !options.output?.ast)
    throw new InvalidInput(field("output"), `must be a schema of "effect/Schema". Plain data needs none.`)
  if (!Array.isArray(redact)) throw new InvalidInput(field("redact"), "must be an array of field names or positions.")

  const partition = partitionOf(options, isMethod)
  const fixedPartition =
    options.partition === undefined || typeof options.partition === "function" ? "" : partition(undefined)
  const given = versionOf(options.version, field("version"))
  return {
    name,
    kind,
    ttl: toMillisOr(options.ttl, field("ttl"), undefined),
    // A result that was stored under other key spaces would miss the writes that the new ones name.
    version: given ? `v${given}` : `s${digest(`${source}\n${String(options.reads)}`).slice(0, 12)}`,
    lineage: fixedPartition ? `${name}\n${digest(fixedPartition)}` : name,
    isPartitioned: options.partition !== undefined,
    followsCaller: typeof options.partition === "function" && options.partition.length === 0,
    partition,
    reads: spacesOf(options.reads, field("reads"), kind === "read" ? [EVERYTHING] : []),
    writes: spacesOf(options.writes, field("writes"), kind === "write" ? [EVERYTHING] : []),
    key: keyOf(options),
    isKeyed: options.key !== undefined,
    cacheIf: options.cacheIf,
    stream: options.stream === true,
    mayStream: options.stream === true || kind === "write" || /^async\s*(function\s*)?\*/.test(source),
    semantic: checkMatcher(options.semantic, field("semantic")),
    output: options.output,
    cost,
    redact,
    store: options.store ?? true,
    once: options.once ?? false,
    idempotent: options.idempotent === true,
    retryIf: options.retryIf,
    receiptTtl: toMillisOr(options.receiptTtl, field("receiptTtl"), defaults.receiptTtl),
  }
}

export function defineTool<A extends Args, R, This>(
  options: ToolOptions<A, R, This>,
  fn: unknown,
  isMethod = false,
): Definition {
  const name = checkName(options?.name, "A tool's name")
  const kind = checkChoice(options.kind, `kind of "${name}"`, ["pure", "read", "write"])
  checkOptions(options, `the ${kind} tool "${name}"`, kind === "write" ? writeOptions : readOptions)
  if (typeof fn !== "function") throw new InvalidInput(`Tool "${name}"`, "needs a function to run.")
  if (
    options.kind === "write" &&
    typeof options.once !== "function" &&
    ![false, "session", "task"].includes(options.once)
  )
    throw new InvalidInput(
      `once of "${name}"`,
      `is required on a write: false (run every time), "session", "task", or a function from the arguments to a business key.`,
    )
  if (kind !== "write" && Array.isArray(options.writes) && options.writes.length > 0)
    throw new InvalidInput(`writes of "${name}"`, `needs kind: "write".`)
  return define(kind, options as AnyOptions, fn.toString(), isMethod)
}

export function defineStep<R>(name: string, source: string, options: StepOptions<R>): Definition {
  checkOptions(options, `the step "${checkName(name, "A step's name")}"`, stepOptions)
  return define("step", { ...options, name } as AnyOptions, source)
}

/** Whether an outer tool's partition covers an inner one's. A fixed one, such as a base URL, may leave the caller out. */
export const answersForCaller = ({ isPartitioned, lineage, name, partition }: Definition, inner: string): boolean =>
  isPartitioned && (lineage === name || partition(undefined) === inner)

/** Why the result of any other tool, which has called one that follows its caller, is not shared. */
export const personalReason = (inner: Definition): string =>
  `it calls ${inner.name}, whose partition depends on who is calling. Give it a \`partition\` function too, or "shared" if its arguments settle that`

export const nestedScope: Definition = define("task", { name: "task" }, "")
