// A client's tools as the engine's definitions. The server cannot see their code, so the client states each version.
import { type Definition, defineTool, Registry, type ToolOptions, toolOf } from "../engine/index.ts"
import { BoundedMap } from "../values/bounded.ts"
import { InvalidInput } from "../values/errors.ts"
import { digest } from "../values/keys.ts"
import { jsonReader } from "./input.ts"
import { httpLimits } from "./limits.ts"
import { type Tool, Tools } from "./protocol.ts"

export function requireVersion({ name, kind, version, fingerprint }: Tool): void {
  if (kind !== "write" && version === undefined && fingerprint === undefined)
    throw new InvalidInput(`Tool "${name}"`, "needs a `version` or a `fingerprint` that changes when its code does.")
}

/** Stands for a `once` function, which only the client has. Each call replaces it. */
const onTheClient = () => {}

function define(tool: Tool): Definition {
  requireVersion(tool)
  if (tool.kind === "write" && tool.once === undefined)
    throw new InvalidInput(
      `once of "${tool.name}"`,
      `is required on a write: false (run every time), "session", "task" or "key".`,
    )
  const { fingerprint = "", once, ...declared } = tool
  const options = { ...declared, once: once === "key" ? onTheClient : once }
  const definition = defineTool(options as ToolOptions<unknown[], unknown>, "")
  // `reprise/client` sends the library's default version as its fingerprint. It is kept, so that the two share recordings.
  const code = /^[0-9a-f]{12}$/.test(fingerprint) ? fingerprint : digest(fingerprint).slice(0, 12)
  return {
    ...definition,
    mayStream: false,
    isRemote: true,
    version: tool.version === undefined ? `s${code}` : definition.version,
  }
}

/** Every call brings its tool's declaration, and checking that again would cost more than the rest of the call. */
const definitions = new BoundedMap<string, Definition>(httpLimits.rememberedToolsBytes)

export function definitionOf(tool: Tool): Definition {
  const text = JSON.stringify(tool)
  const known = definitions.get(text)
  if (known) return known
  const definition = define(tool)
  definitions.set(text, definition, text.length)
  return definition
}

type ByName = ReadonlyMap<string, readonly Definition[]>

function byNameOf(tools: readonly Tool[]): ByName {
  const byName = new Map<string, Definition[]>()
  for (const tool of tools) {
    if (tool.kind === "step") continue
    if (!byName.has(tool.name)) byName.set(tool.name, [])
    byName.get(tool.name)?.push(definitionOf(tool))
  }
  return byName
}

const readTools = jsonReader(Tools)
/** A client sends the same list with every outermost request. Checking it each time would make a hit slower for each tool. */
const checkedLists = new BoundedMap<string, ByName>(httpLimits.rememberedToolsBytes)

function byNameOfText(text: string): ByName {
  const known = checkedLists.get(text)
  if (known) return known
  const byName = byNameOf(readTools(text))
  checkedLists.set(text, byName, text.length)
  return byName
}

/** One client's tools. Only they decide which versions are current, so clients of different releases can share a server. */
export class ClientTools extends Registry {
  private byName: ByName | undefined

  get areKnown(): boolean {
    return this.byName !== undefined
  }

  declare(tools: readonly Tool[] | string): void {
    this.byName = typeof tools === "string" ? byNameOfText(tools) : byNameOf(tools)
  }

  override admit(): boolean {
    return true
  }

  override find(name: string): Definition | undefined {
    return this.byName?.get(name)?.at(-1)
  }

  override isCurrent(lineage: string, version: string): boolean {
    return this.byName?.get(toolOf(lineage))?.every((tool) => tool.version === version) ?? this.areKnown
  }
}
