// The list of a client's tools. The server needs it to tell whether a recording is valid before any tool is called.
import { type Definition, definedTwice, Registry } from "../engine/index.ts"
import { httpLimits } from "../http/limits.ts"
import type { Tool } from "../http/protocol.ts"

export function declarationOf(definition: Definition, version: string | number | undefined, fingerprint: string): Tool {
  const { name, kind, ttl, once, idempotent, receiptTtl, cost, redact, store } = definition
  return {
    name,
    kind: kind as Tool["kind"],
    ...(version === undefined ? { fingerprint } : { version }),
    ttl: ttl === undefined ? undefined : `${ttl}ms`,
    ...(kind === "write" && {
      once: typeof once === "function" ? "key" : once,
      idempotent,
      receiptTtl: `${receiptTtl}ms`,
    }),
    cost,
    redact: redact.length > 0 ? redact : undefined,
    store: store && undefined,
  }
}

interface Declared {
  /** The whole list, as JSON. */
  readonly list: string
  /** Each tool, as JSON. */
  readonly texts: ReadonlySet<string>
}

export class ToolList {
  private readonly registry = new Registry()
  private readonly byLineage = new Map<string, string>()
  private declared: Declared | undefined

  /** A tool that is made for each request, with its user as the partition, has a lineage for each. So the oldest are forgotten. */
  add(definition: Definition, text: string): void {
    if (!this.registry.admit(definition)) throw definedTwice(definition)
    const earlier = this.byLineage.get(definition.lineage)
    if (earlier === text) return
    if (earlier !== undefined || !this.declared?.texts.has(text)) this.declared = undefined
    this.byLineage.set(definition.lineage, text)
    if (this.byLineage.size > httpLimits.tools) this.byLineage.delete(this.byLineage.keys().next().value as string)
  }

  current(): Declared {
    if (this.declared) return this.declared
    const texts = new Set(this.byLineage.values())
    this.declared = { texts, list: `[${[...texts].join(",")}]` }
    return this.declared
  }
}
