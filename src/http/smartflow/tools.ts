// Smartflow's tool discovery, its benchmark and its compression, under the names of its fields.
import * as Effect from "effect/Effect"
import * as S from "effect/Schema"
import { orElseInOutage } from "../../engine/index.ts"
import * as cache from "../../mcp/cache.ts"
import type { Savings } from "../../savings/report.ts"
import { stats } from "../../savings/report.ts"
import { httpLimits } from "../limits.ts"
import { type Route, route } from "../route.ts"
import { namespaceOf, withHitRate } from "./shared.ts"

const METHODOLOGY =
  "tool_calls_avoided counts the calls in this namespace that were answered without running their tool, and pct_calls_avoided is their share of all calls, from 0 to 1. estimated_tokens_saved is the size of the results that those calls were given; a model that reads them still pays for them. estimated_cost_saved_usd adds up the costs that tools declared, and the SDK's tools declare none."

const nothing = { input: S.Struct({}), output: S.Unknown }

export const toolRoutes: Route[] = [
  route("GET", "/api/mcp/tools/discover/:id", {
    name: "discoverTools",
    summary: "Get the stored tools of the MCP server of this name",
    ...nothing,
    handle: (_, context) => {
      const { engine, id } = context
      const found = orElseInOutage(engine, cache.findByName(engine, namespaceOf(context), id), undefined)
      return Effect.map(found, (listing) => ({
        server_id: context.id,
        served_from_cache: listing !== undefined,
        tools: listing?.tools ?? [],
      }))
    },
  }),
  route("GET", "/api/mcp/tools/discover/stats", {
    name: "discoveryStats",
    summary: "Read the discovery cache's counts",
    ...nothing,
    handle: (_, context) =>
      Effect.map(cache.statistics(context.engine, namespaceOf(context)), (totals) => ({
        ...withHitRate(totals),
        servers_indexed: totals.serversIndexed,
        tools_indexed: totals.toolsIndexed,
      })),
  }),
  route("GET", "/api/mcp/cache/benchmark", {
    name: "toolCallBenchmark",
    summary: "Read what was saved",
    ...nothing,
    handle: (_, context) =>
      Effect.map(stats(context.engine, { namespace: namespaceOf(context) }), ({ total, tools }) => ({
        ...savingsOf(total),
        top_tools: tools.map((tool) => ({ tool_name: tool.tool, ...savingsOf(tool) })),
        methodology: METHODOLOGY,
      })),
  }),
  route("POST", "/api/metacache/compression/compress", {
    name: "compress",
    summary: "Say a text in fewer tokens",
    input: S.Struct({ text: S.String, context_tag: S.optional(S.String), quality_check: S.optional(S.Boolean) }),
    output: S.Unknown,
    isHarmless: true,
    maxBytes: httpLimits.compressBytes,
    handle: ({ text, quality_check = false }, { scorer }) =>
      Effect.promise(async () => {
        const { compressText } = await import("../../compress/index.ts")
        const result = await compressText(text, { qualityCheck: quality_check, scorer })
        return {
          compressed_text: result.text,
          compression_ratio: result.compressionRatio,
          original_tokens: result.originalTokens,
          compressed_tokens: result.compressedTokens,
          quality_delta: result.faithfulness,
        }
      }),
  }),
]

const savingsOf = ({ calls, hits, avoidedShare, resultTokens, savedCost }: Savings) => ({
  total_calls: calls,
  tool_calls_avoided: hits,
  pct_calls_avoided: avoidedShare ?? 0,
  estimated_tokens_saved: resultTokens,
  estimated_cost_saved_usd: savedCost,
})
