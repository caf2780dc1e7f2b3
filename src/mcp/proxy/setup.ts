// What all connections of one proxy share.
import type { Engine } from "../../engine/model.ts"
import type { Place } from "../cache.ts"
import { credentialMask } from "../credentials.ts"
import { identify, type StdioServer, type UrlServer } from "../identity.ts"
import type { Policy } from "./policy.ts"
import { Repeats } from "./repeats.ts"

export interface Setup extends Place {
  readonly server: StdioServer | UrlServer
  readonly policy: Policy
  /** Hides the server's credentials in JSON text. */
  readonly mask: (json: string) => string
  readonly repeats: Repeats
  /** To stderr. */
  readonly log: (text: string) => void
}

export function setUp(engine: Engine, server: Setup["server"], policy: Policy, log: Setup["log"]): Setup {
  const place = { engine, namespace: engine.root.namespace, identity: identify(server) }
  return { ...place, server, policy, mask: credentialMask(server), repeats: new Repeats(place), log }
}
