// A client's tools as the server is told of them, so that it can judge a recording before any of them is called.
import * as Result from "effect/Result"
import { type Definition, definedTwice, fields, Registry } from "../engine/index.ts"
import { httpLimits } from "../http/limits.ts"
import type { Tool } from "../http/protocol.ts"
import { InvalidInput } from "../values/errors.ts"
import { writesOff } from "../values/writes-off.ts"

/** They need the engine in the same process as the tool. */
export function refuseLocalOptions(options: object, owner: string): void {
  for (const [name, value] of Object.entries(options))
    if (value !== undefined && ["output", "stream", "semantic"].includes(name))
      throw new InvalidInput(`${name} of ${owner}`, "is not available over HTTP. Use the library for it.")
}

/** A namespace that is stated as `undefined` would be lost on the way, and the server would use the default one. */
export function checkNamespace(options: { readonly namespace?: unknown } | undefined): void {
  if (options && "namespace" in options)
    Result.getOrThrow(
      fields.decodeOptions({ namespace: fields.namespace }, { namespace: options.namespace }, "the options"),
    )
}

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
  /** As JSON. */
  readonly list: string
  /** Each of them, as JSON. */
  readonly texts: ReadonlySet<string>
}

export class ToolList {
  private readonly registry = new Registry()
  private readonly byLineage = new Map<string, string>()
  private declared: Declared | undefined

  /** Tools that are made per request have a lineage per user, so the oldest are forgotten. */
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

/** A check runs a tool again after its hit, and the server has no way to ask a client for that. */
export function refuseAudit(options: object): void {
  const { mode, audit } = options as { readonly mode?: unknown; readonly audit?: unknown }
  if (mode === "audit" || audit !== undefined || writesOff.isAudit)
    throw new InvalidInput("An audit", `is not available over HTTP. Use mode "refresh", which reports mismatches too.`)
}
