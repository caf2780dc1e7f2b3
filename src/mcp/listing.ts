// A server's whole tool list: its pages gathered, checked and merged.
import { InvalidInput } from "../values/errors.ts"
import { canonical, digest } from "../values/keys.ts"
import { FOREVER, limits } from "../values/limits.ts"

/** A tool as its server describes it. Fields that are not named here are kept too. */
export interface McpTool {
  readonly name: string
  readonly title?: string | undefined
  readonly description?: string | undefined
  readonly inputSchema: { readonly [keyword: string]: unknown }
  readonly outputSchema?: { readonly [keyword: string]: unknown } | undefined
  readonly annotations?: { readonly readOnlyHint?: boolean | undefined; readonly [hint: string]: unknown } | undefined
  readonly [field: string]: unknown
}

/** A `tools/list` result. */
export interface Listing {
  readonly tools: readonly McpTool[]
  readonly ttlMs?: number | undefined
  readonly cacheScope?: string | undefined
  readonly nextCursor?: string | undefined
}

const MAX_PAGES = 10_000
const RESTARTS = 2
const BAD_CURSOR = -32602

export function checkListing(value: unknown): Listing {
  const { tools, ttlMs } = (value ?? {}) as Partial<Listing>
  if (!Array.isArray(tools)) throw new InvalidInput("A tool list", "needs `tools`, an array.")
  const nameless = tools.findIndex((tool?: McpTool) => typeof tool?.name !== "string")
  if (nameless >= 0) throw new InvalidInput(`tools[${nameless}]`, "needs a name.")
  if (ttlMs !== undefined && !Number.isFinite(ttlMs)) throw new InvalidInput("ttlMs", "must be a number.")
  return value as Listing
}

/** The merged list has the shortest lifetime and the narrowest scope of its pages. If a tool is on two pages, the later one wins. */
export function merge(pages: readonly Listing[]): Listing {
  const { nextCursor: _, ...first } = pages[0] ?? { tools: [] }
  const tools = new Map(pages.flatMap((page) => page.tools).map((tool) => [tool.name, tool]))
  const hints = pages.flatMap(({ ttlMs }) => ttlMs ?? [])
  return {
    ...first,
    tools: [...tools.values()],
    ...(hints.length > 0 && { ttlMs: Math.max(0, Math.min(FOREVER, ...hints)) }),
    ...(pages.some(({ cacheScope }) => cacheScope === "private") && { cacheScope: "private" }),
  }
}

/** Fetches every page. An empty string is a valid cursor. If the server has forgotten a cursor, the listing starts again. */
export async function listAll(page: (cursor: string | undefined) => Promise<unknown>): Promise<Listing> {
  for (let restarts = 0; ; restarts++) {
    const pages: Listing[] = []
    let bytes = 0
    try {
      for (let cursor: string | undefined; pages.length === 0 || cursor !== undefined; ) {
        const next = checkListing(await page(cursor))
        bytes += JSON.stringify(next).length
        if (pages.push(next) > MAX_PAGES || bytes > limits.resultBytes)
          throw new InvalidInput(
            "The tool list",
            `does not end within ${MAX_PAGES} pages and ${limits.resultBytes} bytes.`,
          )
        cursor = next.nextCursor ?? undefined
      }
      return merge(pages)
    } catch (error) {
      if (pages.length === 0 || restarts === RESTARTS || (error as { code?: unknown }).code !== BAD_CURSOR) throw error
    }
  }
}

export const isReadOnly = (tool: McpTool | undefined): boolean => tool?.annotations?.readOnlyHint === true

/** Changes whenever a result of the tool may no longer be what it would answer. */
export const versionOf = ({ description, inputSchema, outputSchema, annotations }: McpTool): string =>
  digest(canonical([description, inputSchema, outputSchema, annotations], "tool"))

/** Compares by code unit, so that the order is the same in every locale. */
export const compare = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0)
