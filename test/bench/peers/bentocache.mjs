// bentocache without a memory tier: on Postgres with one tag per step, and on Redis for reference.
import { BentoCache, bentostore } from "bentocache"
import { knexDriver } from "bentocache/drivers/knex"
import { redisDriver } from "bentocache/drivers/redis"
import knex from "knex"
import { fromCache } from "../contenders/steps.mjs"

export function open({ postgres, redisPort }, work, variant) {
  const onRedis = variant === "on Redis"
  const driver = onRedis
    ? redisDriver({ connection: { host: "127.0.0.1", port: redisPort } })
    : knexDriver({ connection: knex({ client: "pg", connection: postgres }) })
  const cache = new BentoCache({ default: "bench", stores: { bench: bentostore().useL2Layer(driver) } })
  return fromCache(
    (key, factory) => cache.getOrSet({ key, factory, ttl: "1h", tags: onRedis ? [] : [key] }),
    work,
    variant,
  )
}
