// The discovery cache, and what the MCP proxy counts.
import { boolean, doublePrecision, index, integer, primaryKey, text } from "drizzle-orm/pg-core"
import { count, id, reprise, time } from "./core.ts"

/** One row per server identity. It may be dropped at any time after `expires_at`; until then it is searched too. */
export const toolLists = reprise.table(
  "_tool_lists",
  {
    namespace: id("namespace").notNull(),
    /** A digest of the server's command or URL, folder and credentials. */
    server: id("server").notNull(),
    name: text("name").notNull(),
    /** The `tools/list` result as JSON, pages merged. Null if a change was announced before any listing. */
    listing: text("listing"),
    toolCount: integer("tool_count").notNull(),
    /** Whether the expiry comes from the server's own `ttlMs`. */
    hinted: boolean("hinted").notNull(),
    /** When the listing was asked for. It is outdated if the server announced a change at or after that time. */
    listedAt: time("listed_at").notNull(),
    changedAt: time("changed_at"),
    expiresAt: time("expires_at").notNull(),
  },
  (t) => [primaryKey({ name: "_tool_lists_pkey", columns: [t.namespace, t.server] })],
)

/** Running totals of one engine, so that storing them twice is harmless. `tool` is empty for the tool list itself. */
export const mcpCounts = reprise.table(
  "_mcp_counts",
  {
    namespace: id("namespace").notNull(),
    run: id("run").notNull(),
    name: id("name").notNull(),
    tool: id("tool").notNull(),
    calls: count("calls").notNull(),
    /** For a list, those answered from the cache. For a tool, those that a TTL would have answered. */
    hits: count("hits").notNull(),
    differed: count("differed").notNull(),
    savedMs: doublePrecision("saved_ms").notNull(),
    at: time("at").notNull(),
  },
  (t) => [
    primaryKey({ name: "_mcp_counts_pkey", columns: [t.namespace, t.run, t.name, t.tool] }),
    index("_mcp_counts_at").on(t.at),
  ],
)
