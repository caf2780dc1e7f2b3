// What all connections of one proxy share.
import type { Engine } from "../../engine/index.ts"
import { canonical, digest } from "../../values/keys.ts"
import type { Place } from "../cache.ts"
import { credentialMask, credentialsOf } from "../credentials.ts"
import { identify, type StdioServer, type UrlServer } from "../identity.ts"
import type { Policy } from "./policy.ts"
import { Repeats } from "./repeats.ts"

export interface Setup extends Place {
  readonly server: StdioServer | UrlServer
  readonly policy: Policy
  /** A digest of the credentials alone. Unlike the identity, it outlasts a new folder, version or variable. */
  readonly account: string
  /** Hides the server's credentials in JSON text. */
  readonly mask: (json: string) => string
  /** Live results that depend on more than their call, or that hold a credential. */
  readonly unreusable: WeakSet<object>
  readonly repeats: Repeats
  /** Writes a line to stderr. */
  readonly log: (text: string) => void
}

export function setUp(engine: Engine, server: Setup["server"], policy: Policy, log: Setup["log"]): Setup {
  const place = { engine, namespace: engine.root.namespace, identity: identify(server) }
  const account = digest(canonical([...new Set(credentialsOf(server))].sort(), "credentials"))
  return {
    ...place,
    server,
    policy,
    account,
    mask: credentialMask(server),
    unreusable: new WeakSet(),
    repeats: new Repeats(place),
    log,
  }
}
