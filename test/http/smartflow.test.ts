// What the SDK cannot be made to do on cue. test/python runs the SDK itself.
import { storeTools } from "reprise/mcp"
import { expect, onTestFinished, test, vi } from "vitest"
import { OpenRuns } from "../../src/http/smartflow/runs.ts"
import { describeStores } from "../support/stores.ts"
import { requester, serveOn } from "./support.ts"

function sdk(ask) {
  const post = (verb, body = {}) => ask(`/api/mcp/trajectories/${verb}`, { task_key: "job", ...body })
  const record = (result) => post("record", { step: { tool_name: "look", server_id: null, params: {}, result } })
  return {
    post,
    record,
    run: async (result, commit = {}) => (await post("start"), await record(result), post("commit", commit)),
    results: async () =>
      (await ask("/api/mcp/trajectories/lookup?task_key=job")).trajectory?.steps.map(({ result }) => result),
  }
}

describeStores("Smartflow's requests", (store) => {
  test("a write between a tool's run and its report outdates the recording", async () => {
    const { ask } = await serveOn(store)
    const { post, record, run, results } = sdk(ask)
    await post("start")
    await store.engine().invalidate("anything")
    await record("from before the write")
    await post("commit")
    expect(await results()).toBeUndefined()
    await run("from after it")
    expect(await results()).toEqual(["from after it"])
  })

  test("two runs of one key at once record nothing, and the next run alone does", async () => {
    const { post, record, run, results } = sdk((await serveOn(store)).ask)
    await post("start")
    await record("first")
    await post("start")
    await record("second")
    expect([(await post("commit")).committed, (await run("third")).committed]).toEqual([false, false])
    expect([(await post("commit")).committed, await results()]).toEqual([false, undefined])
    expect([(await run("alone")).committed, await results()]).toEqual([true, ["alone"]])
  })

  test("ttl_seconds holds, above the default too", async () => {
    const { ask, engine } = await serveOn(store)
    const { run, results } = sdk(ask)
    await run("lasting", { ttl_seconds: 604_800 })
    const { recordedAt, expiresAt } = await engine.lookup("job")
    expect([Math.round((expiresAt - recordedAt) / 1000), await results()]).toEqual([604_800, ["lasting"]])
    await run("brief", { ttl_seconds: 0 })
    expect(await results()).toBeUndefined()
  })

  test("a run says why it missed, and is a refresh only if it replaces a valid recording", async () => {
    const { ask, engine } = await serveOn(store)
    const { run, results } = sdk(ask)
    const reasonOf = async (result) => (await run(result), (await engine.lookup("job")).steps[0].reason)
    expect([await reasonOf(1), await reasonOf(2), await results()]).toEqual(["new", 'mode is "refresh"', [2]])
    await store.sql("create table sdk_orders (id int)")
    await store.sql(`select reprise.watch('sdk_orders', namespace => '${store.namespace}')`)
    await store.sql("alter table sdk_orders disable trigger all")
    await run(3)
    expect(await reasonOf(4)).toMatch(/sdk_orders, whose watch is broken/)
    await engine.flush()
    expect(await store.sql(`select why from reprise.runs where namespace = '${store.namespace}'`)).toContainEqual({
      why: expect.stringMatching(/sdk_orders, whose watch is broken/),
    })
  })

  test("a token reaches its own namespace and runs, and a read-only one runs no task", async () => {
    const { url, ask } = await serveOn(store, { tokens: [`other,namespace=${store.namespace}-2`, "viewer,read-only"] })
    const [own, other] = [sdk(ask), sdk(requester(url, "other"))]
    await own.post("start")
    await other.run("theirs")
    await own.record("ours")
    await own.post("commit")
    expect([await own.results(), await other.results()]).toEqual([["ours"], ["theirs"]])
    expect(await ask("/api/mcp/trajectories/stats")).toMatchObject({ hits: 1, misses: 0 })
    expect(await requester(url, "viewer")("/api/mcp/trajectories/lookup?task_key=job")).toMatchObject({
      http: 403,
      error: { code: "Forbidden" },
    })
  })

  test("a task that another program recorded is no hit", async () => {
    const { ask, engine } = await serveOn(store)
    await engine.withTask("job", (task) => task.step("own", () => 1, { version: 1 }))
    expect(await ask("/api/mcp/trajectories/lookup?task_key=job")).toMatchObject({ http: 200, hit: false })
  })

  test("a server's name finds its tools only while it names one identity", async () => {
    const { ask, engine } = await serveOn(store)
    const tools = [{ name: "search", inputSchema: { type: "object" } }]
    await storeTools({ identity: "ann", name: "github" }, { tools }, { engine })
    expect(await ask("/api/mcp/tools/discover/github")).toMatchObject({ served_from_cache: true, tools })
    await storeTools({ identity: "bob", name: "github" }, { tools: [] }, { engine })
    for (const name of ["github", "%00"])
      expect(await ask(`/api/mcp/tools/discover/${name}`)).toMatchObject({ served_from_cache: false, tools: [] })
  })

  test("quality_delta is the faithfulness, and only if it is asked for", async () => {
    const { ask } = await serveOn(store, { scorer: { id: "fixed", score: async (pairs) => pairs.map(() => 0.75) } })
    const compress = async (quality_check) =>
      (await ask("/api/metacache/compression/compress", { text: "It left.", quality_check })).quality_delta
    expect([await compress(true), await compress(false)]).toEqual([0.75, null])
  })
})

test("a run whose client has died holds its key for an hour, however often the job is tried again", () => {
  vi.useFakeTimers()
  onTestFinished(() => void vi.useRealTimers())
  const runs = new OpenRuns()
  runs.begin("job", 0)
  const recorded = [25, 25, 25].map((minutes) => {
    vi.advanceTimersByTime(minutes * 60_000)
    runs.begin("job", 0)
    return runs.end("job") !== undefined
  })
  expect(recorded).toEqual([false, false, true])
})
