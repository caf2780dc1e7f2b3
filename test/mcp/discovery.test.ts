import { createEngine } from "reprise"
import { discoverTools, discoveryStats, lookupTools, outdateTools, searchTools, storeTools } from "reprise/mcp"
import { openAIEmbedder, semantic } from "reprise/semantic"
import { describe, expect, test } from "vitest"
import { identify } from "../../src/mcp/identity.ts"
import { listAll } from "../../src/mcp/listing.ts"
import { embeddingService } from "../semantic/service.ts"
import { movableClock } from "../support/clock.ts"
import { describeStores } from "../support/stores.ts"
import { closedPort, connect, newShop } from "./support.ts"

const tool = (name, description = "", properties = {}) => ({
  name,
  description,
  inputSchema: { type: "object", properties },
})
const names = (tools) => tools.map(({ name }) => name)

describeStores("the discovery cache", (store) => {
  test("another engine gets every page, sorted, without asking the server", async () => {
    const shop = newShop({ pageSize: 6 })
    const engine = store.engine()
    const [first] = await Promise.all([1, 2, 3].map(() => discoverTools(shop.byCommand(), { engine })))
    expect(first).toMatchObject({ server: "shop", servedFromCache: false, reason: "new" })
    expect(names(first.tools)).toEqual(names(first.tools).sort((a, b) => (a < b ? -1 : 1)))
    await engine.close()

    const other = store.engine()
    expect(await discoverTools(shop.byCommand(), { engine: other })).toEqual({
      server: "shop",
      tools: first.tools,
      servedFromCache: true,
    })
    expect(shop.ran("tools/list")).toBe(3)
    expect(await discoveryStats({ engine: other })).toMatchObject({
      hits: 1,
      misses: 3,
      serversIndexed: 1,
      toolsIndexed: 16,
    })
    expect(await lookupTools(shop.byCommand(), { engine: other, namespace: "elsewhere" })).toBeUndefined()
  })

  test("each credential has its own list, and none is stored", async () => {
    const { url, sessions } = await newShop().byUrl()
    const engine = store.engine()
    const as = (user) => ({ url: `${url}?key=s3cret`, headers: { Authorization: `Bearer ${user}-s3cret` } })
    for (const servedFromCache of [false, true])
      for (const user of ["ann", "bob"]) {
        const found = await discoverTools(as(user), { engine })
        expect(found.servedFromCache).toBe(servedFromCache)
        expect(names(found.tools).filter((name) => name.startsWith("only"))).toEqual([`only_${user}`])
      }
    expect(names(await searchTools("only", { engine, servers: [as("bob")] }))).toEqual(["only_bob"])
    expect(JSON.stringify(await store.sql("select * from reprise._tool_lists"))).not.toContain("s3cret")
    expect(sessions.size).toBe(0)
  })

  test("a list that masking would alter is never served from the store", async () => {
    const server = newShop().byCommand({ DATABASE_URL: "postgres://app:regional@localhost/shop" })
    const engine = store.engine()
    for (const _ of [1, 2])
      expect(names((await discoverTools(server, { engine, ttl: "1h" })).tools)).toContain("regional")
    expect(JSON.stringify(await store.sql("select * from reprise._tool_lists"))).toContain("[redacted]")
  })

  test("follows the server's hint, unless the caller has a ttl", async () => {
    const engine = store.engine()
    const lasting = { url: (await newShop({ isCurrent: true, ttlMs: 600_000 }).byUrl()).url }
    const never = { url: (await newShop({ isCurrent: true, ttlMs: 0 }).byUrl()).url }
    for (const server of [lasting, never]) await discoverTools(server, { engine })
    expect((await discoverTools(lasting, { engine })).servedFromCache).toBe(true)
    expect((await discoverTools(lasting, { engine, refresh: true })).reason).toBe("refresh")
    expect((await discoverTools(never, { engine })).reason).toBe("the server's ttlMs is 0")
    expect((await discoverTools(never, { engine, ttl: "1 hour" })).servedFromCache).toBe(true)

    await storeTools({ identity: "brief" }, { tools: [], ttlMs: 20 }, { engine })
    const advance = movableClock(store)
    await advance(30)
    expect(await lookupTools({ identity: "brief" }, { engine })).toBeUndefined()
  })

  test("a connected client's list_changed outdates the list, and its own handler still runs", async () => {
    const identity = { url: (await newShop().byUrl()).url }
    const client = await connect(identity)
    const engine = store.engine()
    const before = await discoverTools({ client, identity }, { engine })
    expect((await discoverTools(identity, { engine })).servedFromCache).toBe(true)

    const heard = new Promise((resolve) => client.setNotificationHandler("notifications/tools/list_changed", resolve))
    await client.say("upgrade")
    await heard
    const after = await discoverTools({ client, identity }, { engine })
    expect(after.reason).toBe("the server announced a change")
    expect(after.tools).not.toEqual(before.tools)
    expect((await discoverTools({ client, identity }, { engine })).servedFromCache).toBe(true)
    await expect(discoverTools(client, { engine })).rejects.toThrow("{ client, identity }")
  })

  test("says what to write when a command is not found", async () => {
    const asking = discoverTools({ command: "node shop.mjs" }, { engine: store.engine() })
    await expect(asking).rejects.toMatchObject({ _tag: "InvalidInput", message: expect.stringContaining("in args") })
  })

  test("a list that a change overtook is not served", async () => {
    const engine = store.engine()
    const listTools = () =>
      outdateTools({ identity: "racing" }, { engine: store.engine() }).then(() => ({ tools: [tool("old")] }))
    await discoverTools({ client: { listTools }, identity: "racing" }, { engine })
    expect(await lookupTools({ identity: "racing" }, { engine })).toBeUndefined()
  })

  test("stores any text, names changed tools, and takes a damaged row for a miss", async () => {
    const options = { engine: store.engine() }
    const tools = [tool("a", "\0 \ud800 '); --"), tool("b")]
    await storeTools({ identity: 1 }, { tools }, options)
    expect((await lookupTools({ identity: 1 }, options)).tools).toEqual(tools)
    const next = { tools: [tools[0], tool("b", "", { x: {} }), tool("c")] }
    expect((await storeTools({ identity: 1 }, next, options)).changed).toEqual(["b"])
    await expect(storeTools({ identity: 1 }, { tools, nextCursor: "" }, options)).rejects.toThrow("one page")
    await expect(storeTools({ identity: 1 }, { tools: [{}] }, options)).rejects.toThrow("tools[0]")
    await store.sql("update reprise._tool_lists set listing = '{' where namespace = $1", [store.namespace])
    expect(await lookupTools({ identity: 1 }, options)).toBeUndefined()
  })

  test("searches by words, and by meaning with a matcher", async () => {
    const engine = store.engine()
    const tools = [
      tool("readTextFile", "Returns the contents of a file"),
      tool("list_directory", "Lists the files in a folder"),
      tool("charge", "Takes a payment", { iban: { description: "Bank account" } }),
    ]
    await storeTools({ identity: "x", name: "mixed" }, { tools }, { engine })
    expect(names(await searchTools("reading files", { engine }))).toEqual(["readTextFile", "list_directory"])
    expect(await searchTools("bank", { engine, limit: 1 })).toMatchObject([{ name: "charge", server: "mixed" }])
    expect(await searchTools("bill somebody", { engine })).toEqual([])
    expect(await searchTools("file", { engine, namespace: "elsewhere" })).toEqual([])

    const embed = async (texts) => texts.map((text) => (/bill|payment/.test(text) ? [1, 0] : [0, 1]))
    const matcher = semantic({ embedder: { id: "money", embed } })
    expect(names(await searchTools("bill somebody", { engine, semantic: matcher }))).toEqual(["charge"])
  })

  test("a search embeds in batches, waits for a busy service, and falls back to words when it is down", async () => {
    const warnings = []
    const engine = store.engine({ onWarning: (warning) => warnings.push(warning) })
    const tools = Array.from({ length: 100 }, (_, i) => tool(`t${i}`, i === 77 ? "Takes a payment" : `Does job ${i}`))
    await storeTools({ identity: "many" }, { tools }, { engine })
    const { requests, options } = await embeddingService(({ input }, count) => {
      if (count === 2) return [429, {}, { "retry-after": "0.01" }]
      if (input.includes("payment")) return [429, {}, { "retry-after": "3600" }]
      return [200, { data: input.map((text) => ({ embedding: /bill|payment/.test(text) ? [1, 0] : [0, 1] })) }]
    })
    const search = (query) => searchTools(query, { engine, semantic: semantic({ embedder: openAIEmbedder(options) }) })

    expect(names(await search("bill somebody"))).toEqual(["t77"])
    expect(names(await search("send a bill"))).toEqual(["t77"])
    expect(requests.map(({ body }) => body.input.length)).toEqual([32, 32, 32, 32, 5, 1])
    expect(warnings).toEqual([])

    expect(names(await search("payment"))).toEqual(["t77"])
    expect(requests).toHaveLength(7)
    expect(JSON.stringify(warnings)).toMatch(/by words alone.*HTTP 429/)
  })
})

describe("a tool list", () => {
  test("restarts after a forgotten cursor, and takes the shortest lifetime", async () => {
    let forgets = 1
    const listing = await listAll(async (cursor) => {
      if (cursor === undefined)
        return { tools: [tool(`a${forgets}`)], nextCursor: "x", ttlMs: 90, cacheScope: "public" }
      if (forgets-- > 0) throw Object.assign(new Error("gone"), { code: -32602 })
      return { tools: [tool("b")], ttlMs: 40, cacheScope: "private" }
    })
    expect(listing).toEqual({ tools: [tool("a0"), tool("b")], ttlMs: 40, cacheScope: "private" })
    await expect(listAll(async () => ({ tools: [], nextCursor: "again" }))).rejects.toThrow("does not end")
  })

  test("comes from the server while the store is down", async () => {
    const engine = createEngine({ databaseUrl: `postgres://u@127.0.0.1:${await closedPort()}/none`, onWarning() {} })
    const client = { listTools: async () => ({ tools: [tool("a")] }) }
    expect(await discoverTools({ client, identity: "x" }, { engine })).toMatchObject({
      reason: "the store is unavailable",
      tools: [tool("a")],
    })
    await engine.close()
  })
})

describe("a server's identity", () => {
  const base = { command: "npx", args: ["-y", "@acme/server-crm@2"], env: { KEY: "a" }, cwd: "/srv" }

  test("changes with its folder, arguments and environment, but not with the terminal", () => {
    const others = [{ cwd: "/opt" }, { args: [...base.args, "--token", "b"] }, { env: { KEY: "b" } }, {}]
    expect(new Set(others.map((change) => identify({ ...base, ...change }).id)).size).toBe(4)
    expect(identify({ ...base, env: { TERM: "xterm", SHLVL: "3", KEY: "a" } })).toEqual(identify(base))
  })

  test.each(["PROCESSOR_API_KEY", "PROGRAM_ID", "TERM_TOKEN", "pwd", "npm_package_config_key"])(
    "changes with %s",
    (name) =>
      expect(identify({ ...base, env: { [name]: "a" } }).id).not.toBe(identify({ ...base, env: { [name]: "b" } }).id),
  )

  test("leaves out no credential that it is given", () => {
    const url = "http://localhost/mcp"
    const idOf = (TOKEN) => identify({ identity: { url, env: { TOKEN } } }).id
    expect(idOf("a")).not.toBe(idOf("b"))
    expect(() => identify({ identity: { url, headers: new Headers({ authorization: "a" }) } })).toThrow("plain object")
  })

  test.each([
    ["server-crm", "npx -y @acme/server-crm@2 --token s3cret"],
    ["server-crm", "node /x/node_modules/@acme/server-crm/dist/index.js"],
    ["server-crm", "/x/node_modules/.bin/mcp-server-crm /notes"],
    ["weather", "uv --directory /x run /y/weather/server.py"],
    ["crm", "node --api-key s3cret --import tsx crm.ts"],
    ["sh", "sh -c s3cret"],
  ])("is named %s for %s", (name, line) => {
    const [command, ...args] = line.split(" ")
    expect(identify({ command, args }).name).toBe(name)
  })
})
