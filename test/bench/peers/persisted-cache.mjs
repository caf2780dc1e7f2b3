// Effect's PersistedCache on Postgres, with its memory tier off.
import { PgClient } from "@effect/sql-pg"
import { Effect, Layer, Redacted, Schema, Scope } from "effect"
import { Persistable, PersistedCache, Persistence } from "effect/persistence"
import { fromCache } from "../contenders/steps.mjs"

class Request extends Persistable.Class()("Request", { primaryKey: ({ key }) => key, success: Schema.Any }) {}

export async function open({ postgres }, work, variant) {
  const makers = new Map()
  const layer = Layer.provide(Persistence.layerSql, PgClient.layer({ url: Redacted.make(postgres) }))
  const scope = Scope.makeUnsafe()
  const services = await Effect.runPromise(Layer.buildWithScope(layer, scope))
  const options = { storeId: "bench", timeToLive: () => "1 hour", inMemoryTTL: () => 0 }
  const make = PersistedCache.make(({ key }) => Effect.promise(makers.get(key)), options)
  const cache = await Effect.runPromise(make.pipe(Effect.provide(services), Scope.provide(scope)))
  async function getOrSet(key, make) {
    makers.set(key, () => make())
    const value = await Effect.runPromise(cache.get(new Request({ key })))
    makers.delete(key)
    return value
  }
  return fromCache(getOrSet, work, variant)
}
