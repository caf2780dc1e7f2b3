// The same conversation through every pairing of transports, in an old and in the current revision.

import { expect, test } from "vitest"
import { describeOneStore } from "../support/stores.ts"
import { eventually, until } from "../support/tools.ts"
import { connect, current, listening, newShop, proxied, proxyFor } from "./support.ts"

const pairings = ["2025", "2026"].flatMap((revision) =>
  ["stdio", "http"].flatMap((down) => ["command", "url"].map((up) => ({ revision, down, up }))),
)

describeOneStore("the proxy", (store) => {
  test.each(pairings)("$revision, $down to $up", async ({ revision, down, up }) => {
    const isCurrent = revision === "2026"
    const shop = newShop({ isCurrent, pageSize: 6 })
    const server = up === "url" ? { url: (await shop.byUrl()).url } : shop.byCommand()
    const options = { capabilities: { elicitation: {} }, ...(isCurrent && current) }
    const proxy = await proxyFor(store, server, "--ttl", "1h", ...(down === "http" ? ["--port", "0"] : []))
    let word = 0
    const [direct, client] = await Promise.all([
      connect(server, options),
      connect(proxy, options, (client) =>
        client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: { word: `w${++word}` } })),
      ),
    ])

    const anything = { "~standard": { version: 1, vendor: "test", validate: (value) => ({ value }) } }
    for (const ask of [
      (client) => client.listTools(),
      (client) => client.callTool({ name: "odd", arguments: {}, _meta: { "x/custom": { a: 1 } } }),
      (client) => client.callTool({ name: "odd", arguments: {}, _meta: { "x/custom": { a: 2 } } }),
      (client) => client.callTool({ name: "regional", arguments: { region: " São Paulo" } }),
      (client) => client.request({ method: "x/echo", params: { value: [null, "\0"] } }, anything),
      (client) => client.say("get", { invalid: true }).catch(({ code, message, data }) => ({ code, message, data })),
    ])
      expect(await ask(client)).toEqual(await ask(direct))

    await client.say("set", { key: "a", value: "1" })
    expect([await client.say("get", { key: "a" }), await client.say("get", { key: "a" })]).toEqual(["1", "1"])
    expect(shop.ran("get")).toBe(1)
    await client.say("set", { key: "a", value: "2" })
    expect(await client.say("get", { key: "a" })).toBe("2")

    expect([await client.say("confirm"), await client.say("confirm")]).toEqual(["w1", "w2"])
    expect([await client.say("flaky"), await client.say("flaky")]).toEqual(["ok", "fine"])

    const abort = new AbortController()
    const onprogress = ({ progress }) => abort.abort(new Error(`at ${progress}`))
    await expect(
      client.say("slow", { progress: 7, until: "never" }, { signal: abort.signal, onprogress }),
    ).rejects.toThrow("at 7")
    await eventually(() => expect(shop.ran("cancelled")).toBe(1))

    const heard = new Promise((resolve) => client.setNotificationHandler("notifications/tools/list_changed", resolve))
    if (isCurrent) await client.listen({ toolsListChanged: true })
    await client.say("upgrade")
    await heard
    expect(JSON.stringify(await client.listTools())).toContain("The product's keyv")
  })

  test.each(["stdio", "http"])("a current client falls back to an old server, over %s", async (down) => {
    const proxy = await proxyFor(store, newShop().byCommand(), ...(down === "http" ? ["--port", "0"] : []))
    const client = await connect(proxy, {
      versionNegotiation: { mode: "auto" },
    })
    expect([client.getProtocolEra(), await client.say("whoami")]).toEqual(["legacy", "nobody"])
  })

  test("serves a list for what is left of its hint, to another proxy too", async () => {
    const shop = newShop({ isCurrent: true, ttlMs: 600_000 })
    const server = { url: (await shop.byUrl()).url }
    const [first, second] = await Promise.all([1, 2].map(async () => connect(await proxyFor(store, server), current)))
    const { tools } = await first.listTools()
    await eventually(async () => {
      const listed = shop.ran("tools/list")
      const again = await second.listTools(undefined, { cacheMode: "bypass" })
      expect([again.tools, shop.ran("tools/list")]).toEqual([tools, listed])
      expect(again.ttlMs).toBeLessThan(600_000)
    })
  })

  test.each([404, 400])("begins a new session when the server says %i of its old one", async (forgotten) => {
    const shop = newShop({ forgotten })
    const { url, sessions } = await shop.byUrl()
    const client = await connect(await proxyFor(store, { url }, "--ttl", "1h"))
    await client.subscribeResource({ uri: "shop://a" })
    await client.say("whoami")
    sessions.clear()
    expect(await Promise.all([client.say("pid"), client.say("get", { key: "none" })])).toEqual([`${process.pid}`, ""])
    // The server may have lost what it held, so nothing from before is served.
    await client.say("whoami")
    expect([shop.ran("whoami"), shop.ran("resources/subscribe")]).toEqual([2, 2])

    await expect(client.say("get", { key: "malformed" })).rejects.toThrow("HTTP 400")
    expect(sessions.size).toBe(1)
  })

  test("over HTTP, checks the token, the origin and the headers, and keeps clients apart", async () => {
    const shop = newShop({ isCurrent: true })
    const { url: upstream, headers: seen } = await shop.byUrl()
    const start = proxied(store, { url: upstream, env: { REPRISE_MCP_TOKEN: "door-key" } }, "--port", "0")
    const { url } = await listening(start)
    const _meta = {
      "io.modelcontextprotocol/protocolVersion": "2026-07-28",
      "io.modelcontextprotocol/clientCapabilities": {},
    }
    const authorization = "Bearer door-key"
    const good = {
      authorization,
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      "mcp-protocol-version": "2026-07-28",
      "mcp-method": "tools/call",
      "mcp-name": "regional",
      "mcp-param-region": "eu",
      "mcp-param-other": "kept",
    }
    const post = async (headers, method = "tools/call") => {
      const body = JSON.stringify({
        jsonrpc: "2.0",
        id: 1,
        method,
        params: { name: "regional", arguments: { region: "eu" }, _meta },
      })
      const response = await fetch(url, { method: "POST", headers: { ...good, ...headers }, body })
      return [response.status, (await response.json()).error?.code]
    }
    expect(await post({})).toEqual([200, undefined])
    expect(seen.at(-1)).toMatchObject({ "mcp-param-other": "kept" })
    expect(JSON.stringify(seen)).not.toContain("door-key")
    expect(await post({ authorization: "Bearer other" })).toEqual([401, -32000])
    expect(await post({ origin: "https://example.com" })).toEqual([403, -32000])
    expect(await post({ "mcp-name": "get" })).toEqual([400, -32020])
    expect(await post({ "mcp-param-region": "us" })).toEqual([400, -32020])
    expect(await post({ "mcp-method": "x/none" }, "x/none")).toEqual([404, -32601])

    const heard = [[], []]
    const calls = heard.map(async (own, progress) => {
      const client = await connect({ url, headers: { authorization } }, current)
      await client.say("slow", { progress, until: "go" }, { onprogress: ({ progress }) => own.push(progress) })
    })
    await until(() => heard.flat().length >= 2)
    shop.release("go")
    await Promise.all(calls)
    expect(heard).toEqual([[0], [1]])
  })
})
