// The discovery cache for clients that talk to their MCP servers themselves. A server's identity is only ever hashed:
// nothing here starts a command or opens a connection.
import * as Effect from "effect/Effect"
import * as S from "effect/Schema"
import * as cache from "../../mcp/discovery.ts"
import { promiseApi } from "../../promise/engine.ts"
import { namespaceFor } from "../access.ts"
import { Count, field, maybe, namespace, Texts } from "../protocol.ts"
import { type RequestContext, type Route, route } from "../route.ts"
import { Discovery } from "./shapes.ts"

const Server = S.Struct({
  identity: field(S.Unknown, "Any data that tells the MCP server and its credentials apart."),
  name: maybe(S.String, "What search results call it."),
}).annotate({ identifier: "McpServer" })

const Tools = field(S.Array(S.Unknown), "As in the result of `tools/list`.")

const scopeOf = ({ engine, grant }: RequestContext, namespace: string | undefined) => ({
  engine: promiseApi(() => engine),
  namespace: namespaceFor(grant, namespace),
})

export const discovery: Route[] = [
  route("POST", "/v1/tool-lists/lookup", {
    name: "lookupTools",
    summary: "Get an MCP server's tools, if a fresh list is stored",
    input: S.Struct({ server: Server, ttl: maybe(S.String, "The oldest list to accept."), namespace }),
    output: S.Struct({ servedFromCache: S.Boolean, server: S.optional(S.String), tools: S.optional(Tools) }),
    isHarmless: true,
    handle: ({ server, ttl, namespace }, context) =>
      Effect.promise(
        async () =>
          (await cache.lookupTools(server, { ...scopeOf(context, namespace), ttl })) ?? { servedFromCache: false },
      ),
  }),
  route("POST", "/v1/tool-lists", {
    name: "storeTools",
    summary: "Store all pages of an MCP server's tool list",
    input: S.Struct({
      server: Server,
      tools: Tools,
      ttlMs: S.optional(Count),
      cacheScope: S.optional(S.String),
      namespace,
    }),
    output: S.Struct({ server: S.String, changed: field(Texts, "Tools whose results a new definition has outdated.") }),
    handle: ({ server, namespace, ...listing }, context) =>
      Effect.promise(() => cache.storeTools(server, listing as never, scopeOf(context, namespace))),
  }),
  route("POST", "/v1/tool-lists/outdate", {
    name: "outdateTools",
    summary: "Pass on an MCP server's `list_changed`",
    input: S.Struct({ server: Server, namespace }),
    output: S.Struct({}),
    handle: ({ server, namespace }, context) =>
      Effect.as(
        Effect.promise(() => cache.outdateTools(server, scopeOf(context, namespace))),
        {},
      ),
  }),
  route("GET", "/v1/tool-lists/search", {
    name: "searchTools",
    summary: "Rank the stored tools by text",
    input: S.Struct({ query: S.String, limit: maybe(S.Int, "Default: 10."), namespace }),
    output: S.Struct({ tools: field(S.Array(S.Unknown), "Best first, each with its `server` and `score`.") }),
    handle: ({ query, limit, namespace }, context) =>
      Effect.promise(async () => ({
        tools: await cache.searchTools(query, { ...scopeOf(context, namespace), limit }),
      })),
  }),
  route("GET", "/v1/tool-lists/stats", {
    name: "discoveryStats",
    summary: "Read the discovery cache's counts",
    input: S.Struct({ namespace }),
    output: Discovery,
    handle: ({ namespace }, context) => Effect.promise(() => cache.discoveryStats(scopeOf(context, namespace))),
  }),
]
