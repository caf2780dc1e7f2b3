// cache-manager on Keyv's Postgres store.
import KeyvPostgres from "@keyv/postgres"
import { createCache } from "cache-manager"
import { Keyv } from "keyv"
import { fromCache } from "../contenders/steps.mjs"

export function open({ postgres }, work, variant) {
  const cache = createCache({ stores: [new Keyv({ store: new KeyvPostgres({ uri: postgres }) })], ttl: 3_600_000 })
  return fromCache((key, make) => cache.wrap(key, make), work, variant)
}
