// What all connections of one proxy share.
import type { Engine } from "../../engine/model.ts"
import type { Place } from "../cache.ts"
import { type Credentials, credentialsOf } from "../credentials.ts"
import { identify, type StdioServer, type UrlServer } from "../identity.ts"
import type { McpTool } from "../listing.ts"
import type { Policy } from "./policy.ts"
import { Repeats } from "./repeats.ts"

export interface Setup extends Place {
  readonly server: StdioServer | UrlServer
  readonly policy: Policy
  readonly credentials: Credentials
  readonly repeats: Repeats
  /** To stderr. */
  readonly log: (text: string) => void
  /** Warns of what only the server's list can show to be a mistake. */
  readonly checkPolicy: (tools: readonly McpTool[]) => void
}

export function setUp(engine: Engine, server: Setup["server"], policy: Policy, log: Setup["log"]): Setup {
  const place = { engine, namespace: engine.root.namespace, identity: identify(server) }
  const checkPolicy = (tools: readonly McpTool[]) => {
    for (const [name, { kind, ttl }] of policy.tools ?? []) {
      const tool = tools.find((tool) => tool.name === name)
      const warn = (problem: string) => engine.warn(`policy ${name}`, `tools.${name} in the policy ${problem}.`)
      if (!tool && name !== "*") warn("names no tool of this server")
      if (tool && ttl && !kind && tool.annotations?.readOnlyHint !== true)
        warn(`has a ttl, but the server does not mark it read-only, so it counts as a write. Add "kind": "read"`)
    }
  }
  return { ...place, server, policy, credentials: credentialsOf(server), repeats: new Repeats(place), log, checkPolicy }
}
