import { spawnSync } from "node:child_process"
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import postgres from "postgres"
import { discoverTools, discoveryStats } from "reprise/mcp"
import { describe, expect, test } from "vitest"
import { describeOneStore, tempFolder } from "../support/stores.ts"
import { eventually, slow } from "../support/tools.ts"
import { anyResult, closedPort, connect, newShop, policyFile, proxied, proxyFor } from "./support.ts"

const run = ({ command, args, env, cwd }, input = "") => spawnSync(command, args, { env, cwd, input, encoding: "utf8" })

/** In a container without an init, an orphan that has ended stays a zombie. */
function isRunning(pid) {
  try {
    process.kill(Number(pid), 0)
    return !existsSync("/proc") || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"))
  } catch {
    return false
  }
}

describeOneStore("the proxy", (store) => {
  const through = async (server, ...flags) => connect(await proxyFor(store, server, ...flags))
  const throughCommand = (server, ...flags) => connect(proxied(store, server, ...flags))

  test("reuses nothing by default, and reports what a TTL would have saved", async () => {
    const shop = newShop()
    const client = await throughCommand(shop.byCommand())
    await client.listTools()
    const answers = []
    for (const value of ["1", "1", "2"]) {
      writeFileSync(join(shop.folder, "a"), value)
      answers.push(await client.say("get", { key: "a" }))
    }
    await client.say("set", { key: "a", value: "3" })
    expect([...answers, await client.say("get", { key: "a" })]).toEqual(["1", "1", "2", "3"])
    await client.close()
    expect(client.stderr).toMatch(/would have saved 2 of 4 reads .* 1 of those 2 results differed/)

    const engine = store.engine()
    expect((await discoveryStats({ engine })).repeats).toMatchObject([
      { server: "shop", tool: "get", calls: 4, repeats: 2, differed: 1 },
    ])
    expect((await engine.stats()).discovery).toMatchObject({ hits: 0, misses: 1, serversIndexed: 1 })
    expect((await engine.stats({ allNamespaces: true })).discovery.serversIndexed).toBeGreaterThan(0)
    expect(run(proxied(store, shop.byCommand(), "--report")).stdout).toMatch(/shop +get +4 +2 +1/)
    expect((await discoverTools(shop.byCommand(), { engine })).servedFromCache).toBe(true)
  })

  test("shares results within an identity, and writes between identities", async () => {
    const shop = newShop()
    const as = (user, ...flags) => through(shop.byCommand({ SHOP_TOKEN: `${user}-s3cret-value` }), ...flags)
    const [ann, again, bob] = await Promise.all([as("ann", "--ttl", "1h"), as("ann", "--ttl", "1h"), as("bob")])
    expect([await ann.say("get", { key: "a" }), await again.say("get", { key: "a" }), shop.ran("get")]).toEqual([
      "",
      "",
      1,
    ])
    await bob.say("set", { key: "a", value: "new" })
    expect(await again.say("get", { key: "a" })).toBe("new")

    await store.engine().invalidate("mcp/shop")
    expect([await ann.say("get", { key: "a" }), shop.ran("get")]).toEqual(["new", 3])
  })

  test.runIf(store.kind === "postgres")("a write that is answered before its mark is seen at once", async () => {
    const shop = newShop()
    const [writer, reader] = await Promise.all([1, 2].map(() => through(shop.byCommand(), "--ttl", "1h")))
    const get = () => reader.say("get", { key: "a" })
    const unmarked = () => store.sql("select from reprise._invalidations where open")
    await get()
    await store.sql(`create function hold() returns trigger language plpgsql
      as $$ begin perform pg_advisory_xact_lock(1); return null; end $$`)
    await store.sql("create trigger hold before delete on reprise._pending execute function hold()")
    const sql = postgres(store.options.databaseUrl, { max: 1 })
    await sql`select pg_advisory_lock(1)`
    try {
      await writer.say("set", { key: "a", value: "new" })
      expect(await get()).toBe("new")
      expect(await unmarked()).toHaveLength(1)
    } finally {
      await sql.end()
      await store.sql("drop function hold cascade")
    }

    await expect.poll(unmarked, { timeout: 30_000 }).toHaveLength(0)
    const before = shop.ran("get")
    expect([await get(), await get(), shop.ran("get") - before]).toEqual(["new", "new", 1])
  })

  test.each(["environment", "argument", "header"])(
    "another credential in the %s sees its own, and none is kept",
    async (place) => {
      const shop = newShop()
      const { url } = await shop.byUrl()
      const serverFor = (token) =>
        ({
          environment: shop.byCommand({ SHOP_TOKEN: token }),
          argument: shop.byCommand({}, "--token", token),
          header: { url, headers: { Authorization: "Bearer ${TOKEN}" }, env: { TOKEN: token } },
        })[place]
      const config = policyFile({ ttl: "1h", tools: { charge: { once: ["order"] } } })
      const users = ["ann", "bob"]
      const clients = await Promise.all(
        users.map((user) => throughCommand(serverFor(`${user}-s3cret-value`), "--config", config)),
      )
      for (const [index, client] of clients.entries()) {
        expect((await client.listTools()).tools.map(({ name }) => name)).toContain(`only_${users[index]}`)
        expect([await client.say("whoami"), await client.say("whoami")]).toEqual([users[index], users[index]])
        expect(await client.say("token")).toBe(`${users[index]}-s3cret-value`)
        await client.say("charge", { order: "o1", api_key: "s3cret-argument" })
      }
      expect([shop.ran("whoami"), shop.ran("charge")]).toEqual([2, 2])
      await Promise.all(clients.map((client) => client.close()))

      const tables = await store.sql("select tablename from pg_tables where schemaname = 'reprise'")
      const rows = await Promise.all(
        tables.map(({ tablename }) => store.sql(`select t::text from reprise.${tablename} t`)),
      )
      expect(JSON.stringify([rows, clients.map(({ stderr }) => stderr)])).not.toContain("s3cret")
    },
  )

  test("a changed schema outdates that tool's results alone", async () => {
    const shop = newShop()
    const client = await through(
      shop.byCommand(),
      "--config",
      policyFile({ ttl: "1h", tools: { upgrade: { writes: [] } } }),
    )
    const readBoth = () => Promise.all([client.say("get", { key: "a" }), client.say("whoami")])
    await readBoth()
    await client.say("upgrade")
    await readBoth()
    expect([shop.ran("get"), shop.ran("whoami")]).toEqual([2, 1])
    await eventually(() => expect(client.stderr).toContain("new definition of get:"))
  })

  test("a policy narrows key spaces, and runs a write once", async () => {
    const shop = newShop()
    const config = policyFile({
      tools: {
        get: { ttl: "1h", reads: ["/stock/{key}"] },
        set: { writes: ["/stock/{key}"], once: "session" },
        charge: { once: ["order"], writes: [] },
        gte: {},
      },
    })
    const [client, other] = await Promise.all([1, 2].map(() => through(shop.byCommand(), "--config", config)))
    const both = async () => [
      await client.say("get", { key: "a" }),
      await client.say("get", { key: "b" }),
      shop.ran("get"),
    ]
    await both()
    for (const writer of [client, client, other]) await writer.say("set", { key: "a", value: "1" })
    expect([await both(), shop.ran("set")]).toEqual([["1", "", 3], 2])
    await client.say("set", { key: "./b", value: "2" })
    expect(await both()).toEqual(["1", "2", 5])
    await store.engine().invalidate("stock/a")
    expect(await both()).toEqual(["1", "2", 6])

    expect(await Promise.all([client, other].map((payer) => payer.say("charge", { order: "o1" })))).toEqual([
      "ok",
      "ok",
    ])
    expect(await client.say("charge", { order: "o1", more: 1 })).toContain("IdempotencyConflict")
    expect(await client.say("charge", {})).toContain(`once per "order"`)
    await client.say("charge", { order: "o2", fail: true })
    expect(await other.say("charge", { order: "o2", fail: true })).toContain("WriteInDoubt")
    expect(shop.ran("charge")).toBe(2)
    expect(client.stderr).toContain("tools.gte in the policy names no tool")
  })

  test("a repeat of a once-per-connection write is refused aloud after a write that may have undone it", async () => {
    const shop = newShop()
    const config = policyFile({ tools: { set: { writes: "files/{key}", once: "session" } } })
    const client = await through(shop.byCommand(), "--config", config)
    const set = (key, value) => client.callTool({ name: "set", arguments: { key, value } })
    const first = await set("a", "on")
    await set("b", "on")
    expect(await set("a", "on")).toEqual(first)
    await set("a", "off")
    expect(await set("a", "on")).toMatchObject({ isError: true, content: [{ text: expect.stringMatching(/undone/) }] })
    expect([(await set("a", "off")).isError, shop.ran("set")]).toEqual([undefined, 3])
  })

  test.each(["updated", "list_changed"])("resources/%s outdates the reads of every proxy", async (kind) => {
    const shop = newShop()
    const [told, other] = await Promise.all([1, 2].map(() => through(shop.byCommand(), "--ttl", "1h")))
    const announce = `notifications/resources/${kind}`
    const heard = new Promise((resolve) => told.setNotificationHandler(announce, resolve))
    for (const client of [told, other]) await client.say("get", { key: "a" })
    await told.request({ method: "x/change", params: { key: "a", value: "new", announce } }, anyResult)
    await heard
    expect([await other.say("get", { key: "a" }), await told.say("get", { key: "a" })]).toEqual(["new", "new"])
  })

  test("a polled read ends up live, unless the policy gives that tool a ttl", async () => {
    const shop = newShop()
    const config = policyFile({ ttl: "1h", tools: { whoami: { ttl: "1h" } } })
    const client = await through(shop.byCommand(), "--config", config)
    const poll = async () => [await client.say("whoami"), await client.say("get", { key: "job" })][1]
    await poll()
    writeFileSync(join(shop.folder, "job"), "done")
    expect([await poll(), await poll(), await poll()]).toEqual(["", "", ""])
    await eventually(async () => expect(await poll()).toBe("done"))
    expect([shop.ran("get"), shop.ran("whoami")]).toEqual([2, 1])
  })

  test("the order of a sort's keys is part of a read", async () => {
    const shop = newShop()
    const client = await through(shop.byCommand(), "--ttl", "1h")
    for (const sort of [
      { a: 1, b: 1 },
      { b: 1, a: 1 },
      { a: 1, b: 1 },
    ])
      await client.say("get", { key: "k", sort })
    expect(shop.ran("get")).toBe(2)
  })

  test("what a write left in the server's memory reaches no other connection", async () => {
    const shop = newShop()
    const [ann, bob, guest] = await Promise.all([1, 2, 3].map(() => through(shop.byCommand(), "--ttl", "1h")))
    await ann.say("set", { key: "login", value: "ann" })
    await bob.say("set", { key: "login", value: "bob" })
    // A mark that landed after the first read would outdate it.
    await expect
      .poll(() => store.sql("select from reprise._invalidations where open"), { timeout: 30_000 })
      .toHaveLength(0)
    const answers = []
    for (const client of [ann, bob, guest, ann]) answers.push(await client.say("whoami"))
    expect([answers, shop.ran("whoami")]).toEqual([["ann", "bob", "nobody", "ann"], 3])
  })

  test("a business key runs once, whatever else changes, and its receipt goes to no other caller", async () => {
    const shop = newShop()
    const config = policyFile({ tools: { charge: { once: ["order"] } } })
    const [first, restarted] = await Promise.all(
      ["1", "2"].map((port) => through(shop.byCommand({ EDITOR_PORT: port }), "--config", config)),
    )
    const charge = async (client, _meta) =>
      (await client.callTool({ name: "charge", arguments: { order: "o1" }, _meta })).content[0].text
    expect(await charge(first, { user: "ann", "x/toolUseId": 1 })).toBe("ok")
    expect(await charge(first, { user: "ann", "x/toolUseId": 2 })).toBe("ok")
    expect(await charge(first, { user: "bob" })).toContain("IdempotencyConflict")
    expect(await charge(first, { user: "ann", returnId: 1 })).toContain("IdempotencyConflict")
    expect(await charge(restarted, { user: "ann" })).toContain("folder or environment")
    expect(shop.ran("charge")).toBe(1)
  })

  test(`"*" does not make a read of a tool that is marked as a write`, async () => {
    const shop = newShop()
    const client = await through(
      shop.byCommand(),
      "--config",
      policyFile({ ttl: "1h", tools: { "*": { kind: "read" } } }),
    )
    await client.say("get", { key: "o1" })
    for (const _ of [1, 2]) await client.say("charge", { order: "o1" })
    expect(await client.say("get", { key: "o1" })).toBe("$$")
  })

  test("a misspelt argument in a key does not make all calls one", async () => {
    const shop = newShop()
    const config = policyFile({ ttl: "1h", tools: { get: { key: ["kye"] }, regional: { key: ["region"] } } })
    const client = await through(shop.byCommand(), "--config", config)
    await client.say("set", { key: "a", value: "1" })
    expect([await client.say("get", { key: "a" }), await client.say("get", { key: "b" })]).toEqual(["1", ""])
    for (const why of [1, 2]) for (const args of [{ region: "eu" }, {}]) await client.say("regional", { ...args, why })
    expect(shop.ran("regional")).toBe(2)
    expect(client.stderr).toContain(`tools.get in the policy names the argument "kye", but the tool's are key`)
  })

  test("a write by a relative path outdates a read by the absolute one, and the other way round", async () => {
    const shop = newShop()
    const config = policyFile({ ttl: "1h", tools: { get: { reads: "files/{key}" }, set: { writes: "files/{key}" } } })
    const client = await through(shop.byCommand(), "--config", config)
    for (const [read, written] of [
      ["/a", "a"],
      ["a", "/a"],
    ]) {
      await client.say("get", { key: read })
      await client.say("set", { key: written, value: written })
      expect(await client.say("get", { key: read })).toBe(written)
    }
  })

  test("a write outdates a read of its name in another letter case or Unicode form, and no other", async () => {
    const shop = newShop()
    const config = policyFile({ ttl: "1h", tools: { get: { reads: "files/{key}" }, set: { writes: "files/{key}" } } })
    const client = await through(shop.byCommand(), "--config", config)
    for (const [read, written, runs] of [
      ["caf\u00e9", "cafe\u0301", 2],
      ["Zoe\u0308", "zo\u00eb", 2],
      ["readme", "README", 2],
      ["One", "Other", 1],
    ]) {
      const before = shop.ran("get")
      await client.say("get", { key: read })
      await client.say("set", { key: written, value: "new" })
      await client.say("get", { key: read })
      expect(shop.ran("get") - before, read).toBe(runs)
    }
  })

  test("a write that goes on after it was cancelled still outdates reads", async () => {
    const shop = newShop()
    const client = await through(shop.byCommand(), "--ttl", "1h")
    const abort = new AbortController()
    const writing = client
      .say("set", { key: "a", value: "late", until: "go" }, { signal: abort.signal })
      .catch(() => "cancelled")
    await eventually(() => expect(shop.ran("set")).toBe(1))
    abort.abort()
    expect(await writing).toBe("cancelled")
    await client.say("get", { key: "a" })
    shop.release("go")
    await eventually(() => expect(existsSync(join(shop.folder, "a"))).toBe(true))
    expect(await client.say("get", { key: "a" })).toBe("late")
  })

  test("equal calls share a run, which the first caller's cancellation does not end for the second", async () => {
    const shop = newShop()
    const client = await through(shop.byCommand(), "--ttl", "1h")
    // A later read is answered only after those before it have been looked up.
    const caughtUp = (key) => client.say("get", { key })
    const three = Promise.all([1, 2, 3].map(() => client.say("slow", { until: "one" })))
    await caughtUp("a")
    shop.release("one")
    await three
    expect(shop.ran("slow")).toBe(1)
    const abort = new AbortController()
    const first = client.say("slow", { until: "two" }, { signal: abort.signal }).catch(() => "cancelled")
    await eventually(() => expect(shop.ran("slow")).toBe(2))
    const second = client.say("slow", { until: "two" })
    await caughtUp("b")
    abort.abort()
    await caughtUp("c")
    shop.release("two")
    expect(await Promise.all([first, second])).toEqual(["cancelled", "done"])
  })

  test("ends a server that ignores its input's end and SIGTERM, behind a launcher", slow, async () => {
    const { command, args, ...rest } = newShop({ isStubborn: true }).byCommand()
    const client = await throughCommand({ ...rest, command: "/bin/sh", args: ["-c", '"$0" "$1"; :', command, ...args] })
    const pid = await client.say("pid")
    expect([isRunning(pid), await client.say("environment", { key: "REPRISE_DATABASE_URL" })]).toEqual([
      true,
      "undefined",
    ])
    await client.close()
    await eventually(() => expect(isRunning(pid)).toBe(false))
  })

  test("says why a server is gone, missing or refusing", async () => {
    const client = await throughCommand(newShop().byCommand())
    expect((await client.say("big", { size: 5_000_000 })).length).toBe(5_000_000)
    await expect(client.say("crash")).rejects.toThrow("exited with code 3")
    expect(
      run(proxied(store, { command: "/no/such/server", args: [] }), '{"jsonrpc":"2.0","id":1,"method":"ping"}\n'),
    ).toMatchObject({ status: 1, stderr: expect.stringContaining("its command was not found") })
    const { url } = await newShop().byUrl()
    expect(run(proxied(store, { command: url, args: [] })).stderr).toContain("Give it as --url")
    await expect(throughCommand({ url, headers: { authorization: "Bearer bad-s3cret" } })).rejects.toThrow(
      /^(?!.*s3cret).*HTTP 401/,
    )
  })

  test("answers every request, also one with nulls or one that is not valid", () => {
    const server = `require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
      const { id, method } = JSON.parse(line)
      console.log("a log line")
      console.log(JSON.stringify({ jsonrpc: "2.0", id, result: method === "ping" ? {} : null, error: null }))
    })`
    const cases = [
      ['{"jsonrpc":"2.0","id":1,"method":"ping","params":null}', 1, "result"],
      ['{"jsonrpc":"2.0","id":2,"method":"ping","params":{"_meta":null}}\r', 2, "result"],
      ['{"jsonrpc":"2.0","id":3,"method":"ping","params":[]}', 3, -32600],
      ['{"id":4,"method":"ping"}', 4, -32600],
      ['{"jsonrpc":"2.0","id":5,"method":"answered/badly"}', 5, -32603],
      ["not json", null, -32700],
      [`{"jsonrpc":"2.0","id":6,"method":"ping","params":{"a":[${"{},".repeat(1_100_000)}{}]}}`, null, -32600],
    ]
    const input = cases.map(([line]) => line).join("\n\n")
    const { stdout } = run(proxied(store, { command: process.execPath, args: ["-e", server] }), input)
    const answers = stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line))
    expect(answers.map(({ id, error }) => `${id} ${error?.code ?? "result"}`).sort()).toEqual(
      cases.map(([, id, outcome]) => `${id} ${outcome}`).sort(),
    )
  })

  test("passes numbers unrounded, and answers what was piped in", () => {
    const echo = `require("readline").createInterface({ input: process.stdin }).on("line", (line) =>
      console.log(line.replace(/"method":"[^"]*"/, '"result":{"tools":[],"sent":').replace(/,"params":/, "").replace(/}$/, "}}")))`
    const sent =
      '{"name":"t","arguments":{"id":1234567890123456789,"text":"a\\" 1234567890123456789","low":-9007199254740993,"more":[-0,-0.0,1e999,1.000000000000000001,0.5]}}'
    const input = `{"jsonrpc":"2.0","id":7,"method":"tools/call","params":${sent}}`
    const { stdout, status } = run(proxied(store, { command: process.execPath, args: ["-e", echo] }), input)
    expect([stdout, status]).toEqual([`{"jsonrpc":"2.0","id":7,"result":{"tools":[],"sent":${sent}}}\n`, 0])
  })
})

describe("the proxy's store", () => {
  test("when it is down, lists and reads work, and a write is refused before it runs", async () => {
    const shop = newShop()
    const env = { REPRISE_DATABASE_URL: `postgres://u:s3cret@127.0.0.1:${await closedPort()}/none` }
    const client = await connect(proxied({ namespace: "down", env }, shop.byCommand(), "--ttl", "1h"))
    expect((await client.listTools()).tools).not.toEqual([])
    expect(await client.say("whoami")).toBe("nobody")
    expect(await client.say("set", { key: "a", value: "1" })).toContain("StoreUnavailable")
    expect(shop.ran("set")).toBe(0)
    expect(client.stderr).not.toContain("s3cret")
  })

  test.skipIf(process.env.REPRISE_TEST_STORE === "postgres")(
    "is made in the home folder, whatever the server's environment says",
    slow,
    async () => {
      const [shop, home] = [newShop(), tempFolder()]
      const server = shop.byCommand({ HOME: home, NODE_ENV: "production", DATABASE_URL: "mysql://the-servers-own" })
      const client = await connect(proxied({ namespace: "first", env: {} }, server))
      expect(await client.say("set", { key: "a", value: "1" })).toBe("ok")
      expect([readdirSync(home), readdirSync(shop.folder).sort()]).toEqual([[".reprise"], ["a", "log"]])
    },
  )
})
