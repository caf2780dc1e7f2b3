// The API as another language sees it: plain JSON, one request at a time.
import { setTimeout as sleep } from "node:timers/promises"
import { taskKeyFor } from "reprise"
import { beforeEach, expect, test, vi } from "vitest"
import { httpLimits } from "../../src/http/limits.ts"
import { describeOneStore } from "../support/stores.ts"
import { serveOn } from "./support.ts"

const orders = { name: "orders", kind: "read", version: 1 }
const charge = { name: "charge", kind: "write", once: "key" }

describeOneStore("the protocol", (store) => {
  let server, ask
  beforeEach(async () => {
    server = await serveOn(store)
    ask = server.ask
  })

  async function record(key, result, tools = [orders]) {
    const task = await ask("/v1/tasks", { key, tools })
    const step = await ask("/v1/steps", { within: task.id, tool: tools[0], args: ["acme"], reads: ["orders/acme"] })
    await ask(`/v1/steps/${step.id}/report`, { result, usage: { inputTokens: 40 } })
    return ask(`/v1/tasks/${task.id}/commit`, "")
  }

  test("a whole replay is one request, for a client with the same versions alone", async () => {
    const { key } = await ask("/v1/task-keys", { parts: ["report", { b: 1, a: 2 }] })
    expect(key).toBe(taskKeyFor("report", { a: 2, b: 1 }))
    expect((await record(key, [{ id: 1 }])).summary).toMatchObject({ outcome: "miss", recorded: true, liveSteps: 1 })
    const replay = async (tools) => {
      const task = await ask("/v1/tasks", { key, tools, replay: "whole" })
      if (!task.cached) await ask(`/v1/tasks/${task.id}/discard`, {})
      return task.results ?? task.why
    }
    expect(await replay([{ ...orders, version: 2 }])).toBe("orders: new version of orders")
    expect(await replay(undefined)).toContain("`tools`")
    expect(await replay([orders])).toEqual([[{ id: 1 }]])
    expect((await ask("/v1/stats")).total).toMatchObject({ hits: 1, savedInputTokens: 40 })
    await ask("/v1/invalidations", { spaces: ["orders"] })
    expect(await replay([orders])).toContain("outdated")
    expect((await ask("/metrics")).raw).toContain("reprise_http_open 0\n")
  })

  test("a one-off of a 0.1 client, which names its branch, is recorded and replayed", async () => {
    const oneOff = { tool: { name: "draft", kind: "step", version: 1 }, branch: [["orders", "acme"]] }
    const first = await ask("/v1/tasks", { key: "job" })
    const step = await ask("/v1/steps", { within: first.id, ...oneOff })
    await ask(`/v1/steps/${step.id}/report`, { result: "Hello" })
    await ask(`/v1/tasks/${first.id}/commit`, {})
    const again = await ask("/v1/tasks", { key: "job" })
    expect(await ask("/v1/steps", { within: again.id, ...oneOff })).toMatchObject({ source: "replay", result: "Hello" })
  })

  test("a client that vanishes commits nothing, frees its task, and leaves its write in doubt", async () => {
    const task = await ask("/v1/tasks", { key: "job", timeout: "1 second" })
    const read = await ask("/v1/steps", { within: task.id, tool: orders })
    await ask(`/v1/steps/${read.id}/report`, { result: 1 })
    const write = await ask("/v1/steps", { within: task.id, tool: charge, businessKey: 7 })
    expect(write).toMatchObject({ source: "live", idempotencyKey: expect.any(String) })

    const next = await ask("/v1/tasks", { key: "job" })
    expect(await server.engine.lookup("job")).toBeUndefined()
    expect(await ask(`/v1/tasks/${task.id}/commit`, {})).toMatchObject({ http: 410, error: "Expired" })
    const doubt = await ask("/v1/steps", { within: next.id, tool: charge, businessKey: 7 })
    expect(doubt).toMatchObject({ http: 409, error: "WriteInDoubt", tool: "charge" })
    expect((await ask("/v1/receipts?state=doubt")).items).toMatchObject([{ id: doubt.receipt }])
    await ask(`/v1/receipts/${doubt.receipt}/resolve`, { outcome: "done", result: "ch_1" })
    expect(await ask("/v1/steps", { tool: charge, businessKey: 7 })).toMatchObject({
      source: "receipt",
      result: "ch_1",
    })
  })

  test("heartbeats keep a slow step and its task open", async () => {
    const task = await ask("/v1/tasks", { key: "job", timeout: "800 ms" })
    const step = await ask("/v1/steps", { within: task.id, tool: orders })
    for (let beat = 0; beat < 10; beat++) {
      await sleep(100)
      expect((await ask("/v1/heartbeats", { ids: [task.id, "other"] })).expired).toEqual(["other"])
    }
    expect((await ask(`/v1/steps/${step.id}/report`, { result: null })).http).toBe(200)
    expect((await ask(`/v1/tasks/${task.id}/commit`, {})).summary.recorded).toBe(true)
  })

  test("a client that hangs up while it waits for a task leaves nothing open", async () => {
    const holder = await ask("/v1/tasks", { key: "job" })
    const abort = new AbortController()
    const fetchWith = (url, init) => fetch(url, { ...init, signal: abort.signal })
    const waiting = server.client({ fetch: fetchWith }).withTask("job", () => {})
    const open = (n) => vi.waitFor(async () => expect((await ask("/metrics")).raw).toContain(`http_open ${n}\n`), 5000)
    await open(2)
    abort.abort()
    await waiting
    await open(1)
    expect((await ask(`/v1/tasks/${holder.id}/commit`, {})).http).toBe(200)
  })

  test("numbered requests are applied in their order, however they arrive", async () => {
    const task = await ask("/v1/tasks", { key: "job" })
    const step = (sequence) => ask("/v1/steps", { within: task.id, tool: orders, args: [sequence], sequence })
    // Of two requests with one number, the later is refused. That shows that the other has arrived.
    const twins = [step(1), step(1)]
    expect(await Promise.race(twins)).toMatchObject({ http: 400, field: "sequence" })
    const accepted = (await Promise.all([step(0), ...twins])).filter(({ http }) => http === 200)
    for (const { id } of accepted) await ask(`/v1/steps/${id}/report`, { result: 0 })
    expect(await step(1)).toMatchObject({ http: 400, field: "sequence" })
    await ask(`/v1/tasks/${task.id}/commit`, {})
    expect((await ask("/v1/trajectory?key=job")).steps.map(({ args }) => args)).toEqual([[0], [1]])
  })

  test("a body of very many tiny values is refused, also where a string holds them", async () => {
    const objects = (count) => `[${"{},".repeat(count)}{}]`
    const half = objects(600_000)
    for (const [path, body] of [
      ["/v1/steps", `{"tool":${JSON.stringify(orders)},"args":[${half},${half}]}`],
      ["/v1/steps", { tool: orders, encoding: "rich", args: [half, half] }],
      ["/v1/steps", { tool: orders, encoding: "rich", key: objects(1_100_000) }],
      ["/v1/tasks", { key: "a", tools: objects(1_100_000) }],
    ])
      expect(await ask(path, body)).toMatchObject({ http: 413, detail: expect.stringContaining("4000000 values") })
    expect(await ask("/v1/steps", { tool: orders, args: [objects(1_100_000)] })).toMatchObject({ source: "live" })
  })

  test("64-bit ids keep their digits, as keys and in results", async () => {
    const call = (id) => ask("/v1/steps", `{"tool":${JSON.stringify(orders)},"args":[${id}]}`)
    const result = String.raw`{"id":9007199254740993,"text":"\" 9007199254740993","x":0.12345678901234568,"__proto":[-18446744073709551615,-0.0]}`
    await ask(`/v1/steps/${(await call("9007199254740993")).id}/report`, `{"result":${result}}`)
    expect((await call("9007199254740993")).raw).toBe(`{"source":"cache","result":${result}}`)
    expect((await call("9007199254740992")).source).toBe("live")
  })

  test.each([
    ["/v1/tasks", "{", "not valid JSON"],
    ["/v1/tasks", "{12345678901234567890:1}", "not valid JSON"],
    ["/v1/tasks", '{"key":012345678901234567890}', "not valid JSON"],
    ["/v1/tasks", '{"key":[1e999]}', "too large for a double"],
    ["/v1/tasks", {}, "key"],
    ["/v1/tasks", { key: "a", tll: "1h" }, "tll"],
    ["/v1/tasks", { key: "a", ttl: "soon" }, "ttl of the task"],
    ["/v1/tasks", { key: "a", timeout: "2 days" }, "timeout"],
    ["/v1/tasks", { key: "a", namespace: "" }, "namespace"],
    ["/v1/tasks", { key: "a", tools: "[" }, "not valid JSON"],
    ["/v1/tasks", { key: "a", tools: [{ ...orders, tll: "1h" }] }, "tll"],
    ["/v1/tasks", { key: "a", tools: JSON.stringify([{ ...orders, tll: "1h" }]) }, "tll"],
    ["/v1/steps", { tool: { name: "x", kind: "read" } }, "`version`"],
    ["/v1/steps", { tool: { name: "x", kind: "write" } }, "once"],
    ["/v1/steps", { tool: charge }, "businessKey"],
    ["/v1/steps", { tool: { name: "x", kind: "step", version: 1 } }, "within"],
    ["/v1/steps", { tool: orders, writes: ["a"] }, "write"],
    [
      "/v1/steps",
      `{"tool":${JSON.stringify(orders)},"args":${"[".repeat(20_000)}${"]".repeat(20_000)}}`,
      "levels deep",
    ],
    ["/v1/trajectories?limit=many", undefined, "limit"],
    ["/v1/trajectories?limit=1&limit=2", undefined, "limit"],
    ["/v1/trajectories?status=old", undefined, "status"],
    ["/v1/trajectories?serach=a", undefined, "serach"],
    ["/v1/stats?since=whenever", undefined, "since"],
  ])("bad input %# to %s is a problem that names its cause", async (path, body, cause) => {
    const answer = await ask(path, body)
    expect(answer).toMatchObject({ http: 400, status: 400, detail: expect.stringContaining(cause) })
    expect(answer.headers.get("content-type")).toBe("application/problem+json")
  })

  test("a report that is refused can be sent again", async () => {
    const { id } = await ask("/v1/steps", { tool: charge, businessKey: 1 })
    expect((await ask(`/v1/steps/${id}/report`, {})).detail).toContain("exactly one")
    expect((await ask(`/v1/steps/${id}/report`, { result: 1 })).http).toBe(200)
    expect((await ask(`/v1/steps/${id}/report`, { result: 2 })).http).toBe(410)
  })

  test.each([
    ["open", 2],
    ["heldBytes", 1000],
  ])("past the limit of %s new work is refused, and open work can end", async (limit, value) => {
    const spy = vi.spyOn(httpLimits, limit, "get").mockReturnValue(value)
    try {
      const task = await ask("/v1/tasks", { key: "job" })
      const step = await ask("/v1/steps", { within: task.id, tool: orders, args: ["x".repeat(1000)] })
      expect(await ask("/v1/tasks", { key: "other" })).toMatchObject({ http: 429, error: "Overloaded" })
      await ask(`/v1/steps/${step.id}/report`, { result: 1 })
      expect((await ask(`/v1/tasks/${task.id}/commit`, {})).summary.recorded).toBe(true)
      expect((await ask("/v1/tasks", { key: "other" })).http).toBe(200)
    } finally {
      spy.mockRestore()
    }
  })

  test("recordings, their history and savings can be read", async () => {
    // `why` also knows the tools that this process defines, and other test files define one named "orders".
    const tools = [{ ...orders, name: "remote_orders" }]
    await record("a/b?c", 1, tools)
    await ask("/v1/invalidations", { spaces: ["orders"] })
    const key = `key=${encodeURIComponent("a/b?c")}`
    expect((await ask(`/v1/trajectory/why?${key}`)).steps).toMatchObject([
      { tool: "remote_orders", cause: { type: "write" } },
    ])
    await record("a/b?c", 2, tools)
    expect((await ask("/v1/trajectories?search=B%3F&limit=1")).items).toMatchObject([{ key: "a/b?c", status: "fresh" }])
    expect((await ask(`/v1/trajectory/diff?${key}`)).steps[0].differences).toEqual([
      { path: "result", before: 1, after: 2 },
    ])
    expect((await ask("/v1/stats?since=1h")).total.misses).toBe(2)
    expect(await ask("/v1/trajectory?key=none")).toMatchObject({ http: 404, error: "NotFound" })
  })

  test("tool lists are stored, found, searched and outdated", async () => {
    const mcp = { server: { identity: "files for ann", name: "files" } }
    const tools = [{ name: "read_file", description: "Reads a file", inputSchema: { type: "object" } }]
    expect((await ask("/v1/tool-lists/lookup", mcp)).servedFromCache).toBe(false)
    await ask("/v1/tool-lists", { ...mcp, tools })
    expect(await ask("/v1/tool-lists/lookup", mcp)).toMatchObject({ servedFromCache: true, tools })
    expect((await ask("/v1/tool-lists/lookup", { server: { identity: "files for bob" } })).servedFromCache).toBe(false)
    expect((await ask("/v1/tool-lists/search?query=file")).tools).toMatchObject([
      { name: "read_file", server: "files" },
    ])
    await ask("/v1/tool-lists/outdate", mcp)
    expect((await ask("/v1/tool-lists/lookup", mcp)).servedFromCache).toBe(false)
    expect(await ask("/v1/tool-lists/stats")).toMatchObject({ hits: 1, misses: 3 })
    expect((await ask("/v1/tool-lists/lookup", { server: { command: "true" } })).http).toBe(400)
    expect((await ask("/v1/tool-lists", { ...mcp, tools: [1] })).http).toBe(400)
  })
})
