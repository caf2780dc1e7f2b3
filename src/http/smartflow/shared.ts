// What Smartflow's routes have in common.
import type { RequestContext } from "../route.ts"

/** The SDK cannot name a namespace, so each request acts in its token's. */
export const namespaceOf = ({ engine, grant }: RequestContext): string => grant.namespace ?? engine.root.namespace

export const withHitRate = ({ hits, misses }: { readonly hits: number; readonly misses: number }) => ({
  hits,
  misses,
  hit_rate: hits === 0 ? 0 : hits / (hits + misses),
})
