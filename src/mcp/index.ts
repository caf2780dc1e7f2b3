// `reprise/mcp`: the discovery cache.
export type { McpClient } from "./ask.ts"
export type { DiscoveryStats, RepeatStats } from "./cache.ts"
export {
  type CacheOptions,
  type ConnectedServer,
  type DiscoverOptions,
  type Discovery,
  discoverTools,
  discoveryStats,
  type LookupOptions,
  lookupTools,
  outdateTools,
  type SearchOptions,
  searchTools,
  storeTools,
  type ToolMatch,
} from "./discovery.ts"
export type { KnownServer, ServerDescription, StdioServer, UrlServer } from "./identity.ts"
export { type Listing, type McpTool, versionOf as toolVersion } from "./listing.ts"
