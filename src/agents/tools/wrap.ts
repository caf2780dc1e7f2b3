// `wrapTools`: finds each tool's framework and policy, and returns copies whose calls are steps.
import { coreOf, defaultEngine } from "../../promise/engine.ts"
import { sourceOf } from "../../source/index.ts"
import { InvalidInput } from "../../values/errors.ts"
import { checkOptions } from "../../values/options.ts"
import { isToolkit, wrapToolkit } from "../effect/toolkit.ts"
import { schemaText } from "../fingerprint.ts"
import { copyWith, isObject, type Loose } from "../shapes.ts"
import { aiSdk } from "./ai-sdk.ts"
import { defineWrapped } from "./call.ts"
import { langChain } from "./langchain.ts"
import { mastra } from "./mastra.ts"
import { openAiAgents, qualifiedName } from "./openai.ts"
import { isSubAgent } from "./openai-approvals.ts"
import { entriesOf, type Policy, policyFor, type ToolPolicy, type WrapOptions, wrapOptions } from "./policy.ts"

// The order matters, because Mastra's tools also look like those of the AI SDK.
const adapters = [langChain, openAiAgents, mastra, aiSdk]
const WRAPPED = Symbol.for("reprise/wrapped")

const engineOf = (options: WrapOptions) => () => coreOf(options.engine ?? defaultEngine)

/** A tool that the provider or the browser runs has none of these. */
const runsHere = (tool: Loose) => ["invoke", "shell", "editor", "computer"].some((member) => tool[member])

/**
 * OpenAI Agents restores a saved run by the identity of a sub-agent's tool, so that tool is changed and not copied. It
 * keeps a copy of what it was. If it is wrapped again, perhaps for another user, that copy is wrapped in its place.
 */
const BEFORE = Symbol.for("reprise/before")

function wrapOne(name: string, given: Loose, entry: ToolPolicy | undefined, options: WrapOptions): Loose {
  const staysItself = isSubAgent(given) && !(BEFORE in given)
  const tool = staysItself ? copyWith(given, {}) : ((given[BEFORE] as Loose | undefined) ?? given)
  const adapter = adapters.find(({ matches }) => matches(tool))
  const field = `Tool "${name}"`
  if (WRAPPED in tool) throw new InvalidInput(field, "is wrapped already. Give wrapTools the original.")
  if (!adapter && runsHere(tool))
    throw new InvalidInput(
      field,
      "is not a function tool, so its calls cannot be seen. Add it beside the wrapped tools, and call invalidate() for what it changes.",
    )
  if (!adapter && entry)
    throw new InvalidInput(field, "is run by the provider or the client, so it can have no policy.")
  if (!adapter) return tool

  const [work, ...schemas] = adapter.parts(tool)
  const needsVersion = entry !== undefined && entry.kind !== "write" && entry.version === undefined
  const code = needsVersion ? sourceOf() : undefined
  const text = [String(work), code?.version, String(tool.description), ...schemas.map(schemaText)].join("\n")
  const engine = engineOf(options)
  const wrapped = defineWrapped(
    name,
    policyFor(name, entry, options),
    { text, whyProcessOnly: code?.whyProcessOnly },
    engine,
    adapter.withoutContext?.(tool),
    adapter === openAiAgents && name !== tool.name && name === qualifiedName(tool) ? String(tool.name) : undefined,
  )
  if (BEFORE in given)
    engine().warn(
      `sub-agent ${name}`,
      `The sub-agent "${name}" is wrapped a second time, so OpenAI Agents cannot resume it from a saved state. Call asTool() anew for each wrapTools().`,
    )
  const members = adapter.members(tool, wrapped)
  return staysItself
    ? Object.assign(given, members, { [BEFORE]: tool })
    : copyWith(tool, { ...members, [WRAPPED]: true })
}

function named(tools: object): Array<readonly [name: string, tool: Loose]> {
  const isList = Array.isArray(tools)
  return Object.entries(tools).map(([key, tool]) => {
    if (!isObject(tool))
      throw new InvalidInput(
        `tools[${isList ? key : JSON.stringify(key)}]`,
        "is not a framework's tool. Wrap a plain function with tool().",
      )
    const name = isList ? (qualifiedName(tool) ?? tool.id) : key
    if (typeof name === "string") return [name, tool]
    if (tool.execute || runsHere(tool))
      throw new InvalidInput(`tools[${key}]`, "has no name. Pass the AI SDK's tools as an object, by name.")
    return [`tools[${key}]`, tool]
  })
}

/**
 * Makes each call of these tools a step, and returns tools of the same types. It takes an object or an array of the
 * tools of the AI SDK, LangChain, OpenAI Agents or Mastra, or a toolkit of Effect. A tool that the policy does not name
 * always runs, and counts as a write to everything.
 */
export function wrapTools<Tools extends object>(
  tools: Tools,
  policy: NoInfer<Policy<Tools>>,
  options: WrapOptions = {},
): Tools {
  checkOptions(options, "wrapTools", wrapOptions)
  if (isToolkit(tools)) {
    const names = Object.keys(tools.tools)
    const entries = entriesOf(policy, new Map(names.map((name) => [name, name])))
    const policies = new Map(names.map((name) => [name, policyFor(name, entries.get(name), options)]))
    return wrapToolkit(tools, ({ name }, source) =>
      defineWrapped(name, policies.get(name) as ToolPolicy, source, engineOf(options)),
    ) as Tools
  }
  if (!isObject(tools) || "then" in tools || (Symbol.iterator in tools && !Array.isArray(tools)))
    throw new InvalidInput(
      "wrapTools(tools, policy)",
      "needs its tools as an array or as an object by name. Await them first.",
    )
  const all = named(tools)
  const aliases = new Map<string, string>()
  for (const [name] of all) {
    if (aliases.has(name)) throw new InvalidInput(`Tool "${name}"`, "is given twice, so the two would share results.")
    aliases.set(name, name)
  }
  for (const [name, tool] of all) {
    // A policy may also use Mastra's id, or a name without its namespace, unless two tools share it.
    const short = tool.id ?? tool.name
    const isUnique = all.every(([, other]) => other === tool || (other.id ?? other.name) !== short)
    if (typeof short === "string" && isUnique && !aliases.has(short)) aliases.set(short, name)
  }

  const entries = entriesOf(policy, aliases)
  const wrapped = all.map(([name, tool]) => [name, wrapOne(name, tool, entries.get(name), options)] as const)
  return (Array.isArray(tools) ? wrapped.map(([, tool]) => tool) : Object.fromEntries(wrapped)) as Tools
}
