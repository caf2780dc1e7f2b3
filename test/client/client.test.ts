// What is particular to `reprise/client`: few requests, sharing with the library, and a server that goes away.

import { once } from "node:events"
import { readFileSync } from "node:fs"
import { createServer } from "node:http"
import { setTimeout as sleep } from "node:timers/promises"
import { build } from "esbuild"
import { createClient } from "reprise/client"
import { expect, onTestFinished, test } from "vitest"
import { serveOn, TOKEN } from "../http/support.ts"
import { movableClock } from "../support/clock.ts"
import { describeOneStore } from "../support/stores.ts"
import { latch, pause, root, sources, startScript, world } from "../support/tools.ts"

test("importing the client loads no database driver and no server", async () => {
  const options = {
    absWorkingDir: root,
    bundle: true,
    write: false,
    metafile: true,
    platform: "node",
    packages: "external",
  }
  const { inputs } = (await build({ ...options, format: "esm", entryPoints: ["dist/client.js"] })).metafile
  const imported = Object.values(inputs).flatMap(({ imports }) => imports.filter(({ external }) => external))
  const packages = new Set(imported.map(({ path }) => path).filter((path) => !path.startsWith("node:")))
  expect(packages).toContain("devalue")
  expect([...packages].filter((name) => /^postgres$|pglite|srvx|drizzle|effect\/http/.test(name))).toEqual([])
})

test("a bad address, token or listener is said at once", () => {
  expect(() => createClient({ url: "localhost:4747", token: "t" })).toThrow("url must be")
  expect(() => createClient({ url: "http://localhost:4747", token: " " })).toThrow("token must be")
  expect(() => createClient({ url: "http://localhost:4747", token: "t", onWarning: 1 })).toThrow("onWarning must be")
})

describeOneStore("the client", (store) => {
  test("a one-off follows what an inner task returned, though that is still open", async () => {
    const client = (await serveOn(store)).client()
    const run = (value) =>
      client.withTask("outer", async (task) => {
        const done = latch()
        let ended
        const got = await client.withTask(
          "inner",
          (inner) => (inner.waitUntil(done.opened), ({ ended } = inner), value),
        )
        const text = await task.step("text", () => `got ${got}`)
        done.open()
        return ended.then(() => text)
      })
    expect([await run(1), await run(2)]).toEqual(["got 1", "got 2"])
  })

  test("replays a task of many steps in two requests, in sequence or in parallel", async () => {
    const server = await serveOn(store)
    let requests = 0
    const client = server.client({ timeout: "1 minute", fetch: (...args) => (requests++, fetch(...args)) })
    const { get, ran } = world(client, { 3: "three" })
    const body = async (task) => {
      for (let i = 0; i < 10; i++) await get(`${i}`)
      await Promise.all(Array.from({ length: 10 }, (_, i) => get(`p${i}`)))
      return [await get("3"), await task.step("model", () => "text"), new Set(sources(task))]
    }
    await client.withTask("job", body)
    requests = 0
    expect(await client.withTask("job", body)).toEqual(["three", "text", new Set(["replay"])])
    expect([requests, ran.length]).toEqual([2, 20])
    expect((await client.stats()).total.hits).toBe(23)
  })

  test("a task that has a recording sends a read's result with the request for the next one", async () => {
    const server = await serveOn(store)
    let requests = 0
    const client = server.client({ timeout: "1 minute", fetch: (...args) => (requests++, fetch(...args)) })
    const { get, ran } = world(client, {})
    const body = async () => {
      for (let i = 0; i < 20; i++) await get(`${i}`)
    }
    await client.withTask("job", body)
    await client.invalidate("*")
    requests = 0
    await client.withTask("job", body)
    expect(requests).toBe(22)
    await client.withTask("job", body)
    expect(ran).toHaveLength(40)
  })

  test("the trace keeps each result as it came, whatever the program does with it", async () => {
    const client = (await serveOn(store)).client()
    const get = client.tool({ name: "get", kind: "read" }, () => ({ ids: [1], at: new Date(0) }))
    for (const source of ["live", "replay"]) {
      const task = await client.withTask("job", async (task) => ((await get("a")).ids.push(2), task))
      expect(task.steps).toMatchObject([{ args: ["a"], result: { ids: [1], at: new Date(0) }, source }])
    }
  })

  test("asks again after a second, and so sees another process's write", async () => {
    const server = await serveOn(store)
    const client = server.client()
    const { get, data } = world(client, { a: 1, b: 2 })
    const body = (between) => async () => [await get("a"), await between(), await get("b")]
    await client.withTask(
      "job",
      body(() => {}),
    )
    const { set } = world(store.engine(), data)
    const between = pause()
    const replaying = client.withTask("job", body(between.wait))
    await between.reached
    await set("a", 8)
    await set("b", 9)
    const advance = movableClock(store)
    await advance(1050)
    between.resume()
    expect(await replaying).toEqual([1, undefined, 9])
    expect(
      await client.withTask(
        "job",
        body(() => {}),
      ),
    ).toEqual([8, undefined, 9])
  })

  test("shares recordings and receipts with the library", async () => {
    const ran = []
    const job = (engine) => {
      const { get } = world(engine, { a: 1 }, ran)
      const mail = engine.tool(
        { name: "mail", kind: "write", writes: [], once: (to) => [to], partition: { user: 1 } },
        (to) => ran.push(to),
      )
      return engine.withTask("job", async (task) => [
        await get("a"),
        await task.step("x", () => ran.push("x")),
        await mail("ann"),
      ])
    }
    const client = (await serveOn(store)).client
    const first = await job(store.engine())
    expect(await job(client())).toEqual(first)
    await client().forget("job")
    await job(client())
    expect(ran).toEqual(["get a", "x", "ann", "get a", "x"])
  })

  test("keeps a task open for waitUntil, and through a step that outlasts the timeout", async () => {
    const client = (await serveOn(store)).client({ timeout: "800 ms" })
    const { ended } = await client.withTask(
      "job",
      (task) => (task.waitUntil(task.step("slow", () => sleep(1200))), task),
    )
    expect(await ended).toMatchObject({ recorded: true, liveSteps: 1 })
  })

  test("a killed process leaves its write in doubt and nothing recorded", async () => {
    const server = await serveOn(store)
    const job = (client, effect) =>
      client.withTask("job", client.tool({ name: "pay", kind: "write", once: "task", key: () => 1 }, effect))
    const { child, nextLine } = startScript(
      `import { createClient } from "reprise/client"
       await (${job.toString()})(createClient({ timeout: "1 second" }), () => new Promise(() => setInterval(console.log, 10)))`,
      { REPRISE_URL: server.url, REPRISE_TOKEN: TOKEN },
    )
    await nextLine()
    child.kill("SIGKILL")
    await expect(job(server.client(), () => "again")).rejects.toMatchObject({ _tag: "WriteInDoubt" })
    expect(await server.client().show("job")).toBeUndefined()
  })

  test("without its server, reads run live with one warning, and writes are refused before they run", async () => {
    const server = await serveOn(store)
    const client = server.client()
    const { get, set, ran } = world(client, { a: 1, b: 2 })
    const stopped = latch()
    const interrupted = client.withTask("job", async () => [
      await get("a"),
      await server.close().then(stopped.open),
      await get("b"),
    ])
    expect(await interrupted).toEqual([1, undefined, 2])
    expect(await client.withTask("job", () => get("a"))).toBe(1)
    await expect(set("a", 2)).rejects.toMatchObject({ _tag: "StoreUnavailable", writeRan: false })
    await expect(client.withTask("job", () => {}, { mode: "offline" })).rejects.toMatchObject({
      _tag: "StoreUnavailable",
    })
    expect(ran).toEqual(["get a", "get b", "get a"])
    expect(store.warnings).toHaveLength(1)
    expect(await store.engine().lookup("job")).toBeUndefined()
  })

  test("a write that lands after the server gave it up still outdates what was read meanwhile", async () => {
    const server = await serveOn(store)
    const unheard = (url, init) => (url.endsWith("heartbeats") ? Promise.resolve(Response.json({})) : fetch(url, init))
    const { get, data } = world(server.client(), { a: 1 })
    const writing = pause()
    const slow = server
      .client({ timeout: "200 ms", fetch: unheard })
      .tool({ name: "slow", kind: "write", once: () => 1, writes: ["a"] }, () =>
        writing.wait().then(() => (data.a = 2)),
      )()
    await writing.reached
    await expect
      .poll(async () => (await server.client().receipts({ state: "doubt" })).items, { timeout: 5000 })
      .toHaveLength(1)
    expect(await get("a")).toBe(1)
    writing.resume()
    await expect(slow).rejects.toMatchObject({ _tag: "StoreUnavailable", writeRan: true })
    expect(await get("a")).toBe(2)
  })

  test("a server that stops answering is given up after the timeout", async () => {
    const silent = (_, { signal }) =>
      new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)))
    const { get } = world((await serveOn(store)).client({ timeout: "200 ms", fetch: silent }), { a: 1 })
    expect(await get("a")).toBe(1)

    const mute = createServer(() => {}).listen(0, "127.0.0.1")
    onTestFinished(() => mute.close().closeAllConnections())
    await once(mute, "listening")
    const url = `http://127.0.0.1:${mute.address().port}`
    const client = createClient({ url, token: TOKEN, timeout: "200 ms", onWarning: () => {} })
    expect(await world(client, { a: 1 }).get("a")).toBe(1)
  })

  test("a wrong token or option is an error, not an outage", async () => {
    const { client } = await serveOn(store)
    await expect(world(client({ token: "wrong" })).get("a")).rejects.toMatchObject({
      name: "Unauthorized",
      status: 401,
    })
    await expect(client().withTask("job", () => {}, { tll: "1h" })).rejects.toThrow("tll")
    expect(() => client().tool({ name: "x", kind: "read", stream: true }, () => {})).toThrow("not available over HTTP")
  })
})

test("the sample in the manual is the example that CI runs", () => {
  const [page, example] = ["docs/http.md", "examples/client.mjs"].map((path) => readFileSync(root + path, "utf8"))
  expect(page).toContain(example)
})
