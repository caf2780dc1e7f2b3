// The policy table: its types, and which entry belongs to which tool.
import * as Effect from "effect/Effect"
import type { Partition, ReadOptions, WriteOptions } from "../../engine/index.ts"
import { coreOf, type Engine } from "../../promise/engine.ts"
import { InvalidInput, PartitionRequired } from "../../values/errors.ts"
import { isObject, type Method } from "../shapes.ts"

// For the input of a tool whose type does not tell, and for each framework's own context.
// oxlint-disable-next-line typescript/no-explicit-any
type Any = any

/** The options of `tool` without `name`. Functions among them get the tool's input, and `partition` the call's context. */
export type ToolPolicy<Input = Any, Result = Any> = (
  | Omit<ReadOptions<[Input], Result, Any>, "name">
  | Omit<WriteOptions<[Input], Result, Any>, "name">
) & {
  /** Overrides `compress` of the whole call. */
  readonly compress?: boolean | undefined
}

type Known<T> = unknown extends T ? Any : T
type Final<Result> = Result extends AsyncIterable<infer Chunk> ? Chunk : Result

type WorkOf<Tool> = "execute" extends keyof Tool
  ? NonNullable<Tool["execute"]>
  : "func" extends keyof Tool
    ? Tool["func"]
    : never

type PolicyOf<Tool> = [WorkOf<Tool>] extends [never]
  ? ToolPolicy
  : WorkOf<Tool> extends (input: infer Input, ...rest: Any[]) => infer Result
    ? ToolPolicy<Known<Input>, "execute" extends keyof Tool ? Known<Final<Awaited<Result>>> : Any>
    : ToolPolicy

type IdOf<Tool> = Tool extends { id: infer Id extends string } ? (string extends Id ? never : Id) : never
type NameOf<Tool> = Tool extends { name: infer Name extends string }
  ? Name
  : [IdOf<Tool>] extends [never]
    ? string
    : IdOf<Tool>

type ParametersOf<Tool> = Tool extends { readonly parametersSchema: { readonly Type: infer Input } } ? Input : Any

/** The options for each tool, by name. A tool without an entry counts as a write to everything. */
export type Policy<Tools> = Tools extends { readonly "~effect/ai/Toolkit": unknown; readonly tools: infer Described }
  ? { [Name in keyof Described]?: ToolPolicy<ParametersOf<Described[Name]>> }
  : Tools extends ReadonlyArray<infer Tool>
    ? string extends NameOf<Tool>
      ? Record<string, ToolPolicy | undefined>
      : { [Each in Tool as NameOf<Each>]?: PolicyOf<Each> }
    : { [Key in keyof Tools as Key | IdOf<Tools[Key]>]?: PolicyOf<Tools[Key]> }

export interface WrapOptions {
  /** Whom the tools act for, `"shared"`, or a function from the framework's context of a call to that. */
  readonly partition?: Partition<Any> | undefined
  /** The engine of calls outside any task or session. Default: the default engine. */
  readonly engine?: Engine | undefined
  /** Shows the model a shorter form of each result. What is stored stays whole. */
  readonly compress?: boolean | undefined
}

export const wrapOptions: ReadonlySet<string> = new Set(["partition", "engine", "compress"])

const UNNAMED: ToolPolicy = { kind: "write", once: false }

/**
 * From a tool's name to its entry. `aliases` leads from every name that a policy may use to the tool's own. A misspelt
 * entry is refused, since the tool that it meant would lose its `once`.
 */
export function entriesOf(policy: unknown, aliases: ReadonlyMap<string, string>): Map<string, ToolPolicy> {
  if (!isObject(policy) || Symbol.iterator in policy)
    throw new InvalidInput("wrapTools(tools, policy)", "needs a policy: an object with an entry by tool name.")
  const entries = new Map<string, ToolPolicy>()
  for (const [alias, entry] of Object.entries(policy)) {
    if (entry === undefined) continue
    const field = `policy.${alias}`
    const name = aliases.get(alias)
    if (name === undefined) {
      const hint = wrapOptions.has(alias)
        ? "It belongs in the third argument."
        : `The tools are: ${[...aliases.keys()].join(", ") || "none"}.`
      throw new InvalidInput(field, `matches no tool. ${hint}`)
    }
    if (!isObject(entry)) throw new InvalidInput(field, `must be an object of options, such as { kind: "read" }.`)
    if (entries.has(name)) throw new InvalidInput(field, `is a second entry for the tool "${name}".`)
    entries.set(name, entry as unknown as ToolPolicy)
  }
  return entries
}

/** A service is a function as well as an Effect. */
const isCalled = (part: unknown): part is Method => typeof part === "function" && !Effect.isEffect(part)

/** The default that `createEngine({ partition })` gives to reads. */
function enginePartition({ kind }: ToolPolicy, { engine }: WrapOptions): ToolPolicy["partition"] {
  const partitioning = kind === "read" && engine ? coreOf(engine).partitioning : undefined
  const isValue = partitioning?.by === "fixed" || partitioning?.by === "shared"
  return (isValue ? partitioning.valueFor(undefined) : partitioning?.valueFor) as ToolPolicy["partition"]
}

/** A tool's own partition adds to that of the whole call, so that a base URL never takes the place of a user. */
function partitionOf(own: ToolPolicy["partition"], common: WrapOptions["partition"]): ToolPolicy["partition"] {
  if (own === undefined) return common
  if (own === "shared" || common === undefined || common === "shared") return own
  const given = [common, own]
  if (!given.some((part) => typeof part === "function" || Effect.isEffect(part))) return given
  const both = (context: unknown) => {
    const parts = given.map((part) => (isCalled(part) ? part(context) : part))
    if (!parts.some(Effect.isEffect)) return parts
    return Effect.all(parts.map((part) => (Effect.isEffect(part) ? part : Effect.succeed(part))))
  }
  // The engine takes a partition function without parameters for one that depends on the caller, and then keeps the tools
  // around it from sharing their results. So the combined function must have no parameters either.
  const followsCaller = given.some((part) => Effect.isEffect(part) || (isCalled(part) && part.length === 0))
  return followsCaller ? (...[context]: unknown[]) => both(context) : both
}

export function policyFor(name: string, entry: ToolPolicy | undefined, options: WrapOptions): ToolPolicy {
  // Nothing of a tool that always runs is reused, so it needs no partition.
  const partition = entry
    ? (partitionOf(entry.partition, options.partition) ?? enginePartition(entry, options))
    : (options.partition ?? "shared")
  if (partition === undefined || partition === null)
    throw new PartitionRequired(
      name,
      "is wrapped without a partition, in its policy or in wrapTools(tools, policy, { partition })",
    )
  const compress = entry?.compress ?? options.compress ?? false
  if (typeof compress !== "boolean") throw new InvalidInput(`compress of "${name}"`, "must be true or false.")
  return { ...(entry ?? UNNAMED), partition, compress }
}
