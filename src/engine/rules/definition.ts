// A tool's or a one-off step's options, decoded once into what every call needs.
import type * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { isAST } from "effect/SchemaAST"
import { type Starter, sourceOf } from "../../source/index.ts"
import { InvalidInput } from "../../values/errors.ts"
import { checkNoHoles } from "../../values/holes.ts"
import { canonical, digest } from "../../values/keys.ts"
import { defaults } from "../../values/limits.ts"
import type { Matcher } from "../../values/matcher.ts"
import { EVERYTHING, toSpaces } from "../../values/spaces.ts"
import { checkName } from "../../values/text.ts"
import * as is from "./fields.ts"
import type { KeySpaces, Output, StepOptions, ToolOptions, WriteOptions } from "./options.ts"
import { type Partitioning, partitioningOf } from "./partition.ts"

type Args = readonly unknown[]

/** A `step` is a one-off of `task.step`. A `task` is a nested task, seen from the one around it. */
export type Kind = "pure" | "read" | "write" | "step" | "task"

/** The kinds whose results can be reused apart from a recording: in a session, or through the per-call cache. */
export const isCacheable = (kind: Kind): boolean => kind === "read" || kind === "pure"

/** How to run a tool that nobody has called, as a plan does. The frame's type is left open, since rules know no frames. */
export interface Detached {
  readonly run: (frame: never, args: Args, instance: unknown) => Effect.Effect<unknown, unknown>
  /** It needs the object that it is called on. */
  readonly isMethod?: boolean
}

export interface Definition {
  readonly name: string
  readonly kind: Kind
  readonly ttl: number | undefined
  /** "v" and a digest of the version that the author gave, or "s" and a digest of the source. */
  readonly version: string
  /** Why its source could not be read, if so. Its default version then holds in this process alone. */
  readonly whyProcessOnly: string | undefined
  /** Which files define a one-off that has the default version. */
  readonly origin: string | undefined
  /** What a version belongs to: the tool's name, together with its partition if that is fixed. */
  readonly lineage: string
  readonly partitioning: Partitioning | undefined
  readonly reads: (args: Args) => string[]
  readonly writes: (args: Args) => string[]
  readonly key: ((...args: Args) => unknown) | undefined
  /** Its author has said what makes two calls identical. */
  readonly isKeyed: boolean
  /** It runs on a client, which has applied `key` and `once` to the arguments and checked what they gave. */
  readonly isRemote: boolean
  readonly cacheIf: ((result: unknown) => unknown) | undefined
  readonly stream: boolean
  /** It may return a stream that has to be recorded or awaited, so its step may last longer than its call. */
  readonly mayStream: boolean
  readonly semantic: Matcher | undefined
  readonly audit: number | undefined
  readonly output: Output | undefined
  readonly cost: number | undefined
  readonly redact: ReadonlyArray<string | number>
  readonly store: boolean
  readonly once: WriteOptions<Args, unknown>["once"]
  readonly idempotent: boolean
  readonly transactional: boolean
  readonly retryIf: ((error: unknown) => unknown) | undefined
  readonly receiptTtl: number
  /** The id of the model, for a step that calls one. */
  readonly model?: string
  /** It was defined by a running Effect, as in a layer, and so it is defined again whenever that runs again. */
  readonly isRebuilt?: boolean
  /** The name that schema 1 knew it by, if that was another. */
  readonly formerName?: string | undefined
  readonly detached?: Detached | undefined
}

/** The function whose source gives the default version, or a text that changes whenever the code does. */
export type Code = ((...args: never[]) => unknown) | string

const ONCE = `false (run every time), "session", "task", or a function from the arguments to a business key`

const resultFields = {
  version: is.version,
  cacheIf: is.syncFunction,
  stream: is.flag,
  output: is.satisfying<Output>(
    (schema) => isAST((schema as Partial<Output> | null)?.ast),
    `a schema of "effect/Schema". Plain data needs none`,
  ),
  cost: is.between(0, Number.MAX_VALUE, "a number, 0 or more"),
  redact: is.listOf(is.isStringOrNumber, "an array of field names or positions"),
  store: is.flag,
}
const toolFields = {
  name: is.anything,
  kind: is.anything,
  partition: is.anything,
  key: is.syncFunction,
  reads: is.anything,
  writes: is.anything,
  ...resultFields,
}
const readFields = { ...toolFields, ttl: is.duration, semantic: is.matcher, audit: is.share }
const writeFields = {
  ...toolFields,
  once: is.satisfying<Definition["once"]>(
    (once) => typeof once === "function" || once === false || once === "session" || once === "task",
    ONCE,
  ),
  idempotent: is.flag,
  transactional: is.flag,
  retryIf: is.syncFunction,
  receiptTtl: is.duration,
}
const stepFields = { ...resultFields, inputs: is.anything, ttl: is.duration }
const toolKind = is.oneOf("pure", "read", "write")

function spacesOf(option: unknown, label: string, fallback: string[]): (args: Args) => string[] {
  if (typeof option === "function")
    return (args) => toSpaces((option as Exclude<KeySpaces<Args>, Args>)(...args), label)
  const spaces = option === undefined ? fallback : toSpaces(option, label)
  return () => spaces
}

function versionOf(kind: Kind, given: string | undefined, code: Code, reads: unknown, starter?: Starter) {
  if (given) return { version: `v${given}`, whyProcessOnly: undefined, origin: undefined }
  // A write is never found by its version, so its source need not be read.
  const source = typeof code === "string" || kind === "write" ? undefined : sourceOf(code, starter)
  const text = typeof code === "string" ? code : (source?.version ?? "")
  // A result that was stored under other key spaces would miss the writes that the new ones name.
  return {
    version: `s${digest(`${text}\n${String(reads)}`).slice(0, 12)}`,
    whyProcessOnly: source?.whyProcessOnly,
    origin: kind === "step" ? source?.origin : undefined,
  }
}

function define(
  name: string,
  kind: Kind,
  options: is.Decoded<typeof readFields & typeof writeFields>,
  code: Code,
  starter?: Starter,
): Definition {
  const partitioning = partitioningOf(options.partition)
  const { version, whyProcessOnly, origin } = versionOf(kind, options.version, code, options.reads, starter)
  return {
    name,
    kind,
    ttl: options.ttl,
    version,
    whyProcessOnly,
    origin,
    lineage:
      partitioning?.by === "fixed"
        ? `${name}\n${digest(canonical(checkNoHoles(options.partition, `partition of "${name}"`), "partition"))}`
        : name,
    partitioning,
    reads: spacesOf(options.reads, `reads of "${name}"`, kind === "read" ? [EVERYTHING] : []),
    writes: spacesOf(options.writes, `writes of "${name}"`, kind === "write" ? [EVERYTHING] : []),
    key: options.key,
    isKeyed: options.key !== undefined,
    isRemote: false,
    cacheIf: options.cacheIf,
    stream: options.stream === true,
    mayStream: options.stream === true || kind === "write" || /^async\s*(function\s*)?\*/.test(String(code)),
    semantic: options.semantic,
    audit: options.audit,
    output: options.output,
    cost: options.cost,
    redact: options.redact ?? [],
    store: options.store ?? true,
    once: options.once ?? false,
    idempotent: options.idempotent === true,
    transactional: options.transactional === true,
    retryIf: options.retryIf,
    receiptTtl: options.receiptTtl ?? defaults.receiptTtl,
  }
}

/** It throws on bad options, because no API defines a tool inside an Effect. Call it from the function that the user called. */
export function defineTool<A extends Args, R, This>(options: ToolOptions<A, R, This>, code: Code): Definition {
  const name = checkName(options?.name, "A tool's name")
  const kind = Result.getOrThrow(toolKind.decode(options.kind, `kind of "${name}"`))
  if (options.kind === "write" && options.once === undefined)
    throw new InvalidInput(`once of "${name}"`, `is required on a write: ${ONCE}.`)
  if (kind !== "write" && Array.isArray(options.writes) && options.writes.length > 0)
    throw new InvalidInput(`writes of "${name}"`, `needs kind: "write".`)
  const fields = kind === "write" ? writeFields : readFields
  const decoded = is.decodeOptions(fields, options, `the ${kind} tool "${name}"`, ` of "${name}"`)
  return define(name, kind, Result.getOrThrow(decoded), code)
}

/** Call it from the function that the user called, since the default version is read off the stack. */
export const defineStep = <R>(
  name: string,
  code: Code,
  options: StepOptions<R>,
  starter?: Starter,
): is.Checked<Definition> =>
  is
    .checked(() => checkName(name, "A step's name"))
    .pipe(
      Result.flatMap(() => is.decodeOptions(stepFields, options, `the step "${name}"`, ` of "${name}"`)),
      Result.map((decoded) => define(name, "step", decoded, code, starter)),
    )

/** A task or a session, as a step of what is around it. */
export const nestedScope: Definition = define("task", "task", {}, "")
