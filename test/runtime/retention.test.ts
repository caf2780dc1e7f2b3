import * as Effect from "effect/Effect"
import fc from "fast-check"
import postgres from "postgres"
import { beforeEach, expect, onTestFinished, test, vi } from "vitest"
import { coreOf } from "../../src/promise/engine.ts"
import { prune as pruneCore } from "../../src/runtime/retention.ts"
import { probesFor } from "../../src/values/spaces.ts"
import { rowCounts, timeMachine } from "../store/time.ts"
import { describePostgres, describeStores } from "../support/stores.ts"
import { runScript, slow, sources, world } from "../support/tools.ts"

const prune = (engine, options) => Effect.runPromise(pruneCore(coreOf(engine), options))

/** Every test starts with an empty store that is due for a sweep. */
function travelling(store) {
  const time = { pass: undefined, counts: () => rowCounts(store.sql) }
  beforeEach(async () => {
    time.pass ??= await timeMachine(store.sql)
    const tables = Object.keys(await time.counts()).filter((table) => !["_migrations", "_upkeep"].includes(table))
    for (const table of tables) await store.sql(`delete from reprise.${table}`)
    await store.sql("update reprise._upkeep set retention_ms = null, swept_at = null, compacted_seq = 0")
  })
  return time
}

const clock = async (store) => (await store.sql("select reprise._clock() as seq"))[0].seq

const keepingForever = (engine, data, ran = []) =>
  engine.tool({ name: "keep", kind: "read", ttl: "forever", reads: (path) => [path] }, (path) => {
    ran.push(path)
    return data[path]
  })

describeStores("retention", (store) => {
  const time = travelling(store)

  test("removes 1,000 date-keyed tasks once they are past it, and not before", slow, async () => {
    const engine = store.engine()
    const { get } = world(engine)
    await Promise.all(Array.from({ length: 1000 }, (_, day) => engine.withTask(`day-${day}`, () => get(`d/${day}`))))
    await Promise.all(Array.from({ length: 1000 }, (_, day) => get(`alone/${day}`)))
    await engine.flush()
    await time.pass(29)
    expect(await prune(engine)).toMatchObject({ trajectories: 0, runs: 0, entries: 1000 })
    await time.pass(2)
    expect(await prune(engine)).toMatchObject({ trajectories: 1000, runs: 1000 })
    expect(await time.counts()).toMatchObject({ _trajectories: 0, _steps: 0, _runs: 0, _entries: 0 })
  })

  test("revives nothing that a pruned mark had outdated, in the store or in a session's memory", async () => {
    const engine = store.engine()
    const data = { a: 1, b: 1, c: 1 }
    const ran = []
    const keep = keepingForever(engine, data, ran)
    const task = (path) => engine.withTask(path, () => keep(path), { ttl: "forever" })
    await task("a")
    await engine.withSession(async () => {
      await keep("b")
      Object.assign(data, { a: 2, b: 2 })
      await store.sql("select reprise.invalidate('{a,b}'::text[])")
      await task("c")
      const before = await clock(store)
      await time.pass(31)
      expect(await prune(engine)).toMatchObject({ invalidations: 1 })
      expect(await store.sql("select distinct invalidation from reprise._marks")).toEqual([{ invalidation: "horizon" }])
      expect(await clock(store)).toBe(before)
      expect(await keep("b")).toBe(2)
    })
    expect([await task("a"), await task("c")]).toEqual([2, 1])
    // What was read after the horizon is still replayed.
    expect(ran.filter((path) => path === "c")).toHaveLength(1)
  })

  test("compacts marks, but not behind one that its own task ignores", async () => {
    const engine = store.engine()
    const { get } = world(engine)
    const send = engine.tool({ name: "send", kind: "write", once: "task", writes: ["a"] }, () => "sent")
    const run = (between) =>
      engine.withTask("k", async (task) => {
        await get("a")
        await between?.()
        await send()
        return sources(task)
      })
    await run(async () => {
      for (let i = 0; i < 5; i++) await store.sql("select reprise.invalidate('a', $1)", [store.namespace])
      await prune(engine)
    })
    await prune(engine)
    // Three tags each, of the last outside write and of the task's own.
    expect(await time.counts()).toMatchObject({ _marks: 6, _invalidations: 6 })
    expect(await run()).toEqual(["live", "replay"])
  })

  test("keeps live receipts, those in doubt and the steps that led to them, whatever the age asked for", async () => {
    const engine = store.engine()
    const ran = []
    const write = (name, options, fn = () => {}) =>
      engine.tool({ name, kind: "write", once: "task", writes: [], ...options }, (text) => (ran.push(name), fn(text)))
    const tools = {
      brief: write("brief"),
      lasting: write("lasting", { receiptTtl: "1 year" }),
      doubtful: write("doubtful", {}, () => Promise.reject(new Error("timeout"))),
    }
    let words = 0
    const attempt = (name) =>
      engine
        .withTask(name, async (task) => {
          const text = await task.step("write", () => `wording ${words++}`)
          await engine.withTask(`${name} ${text}`, () => tools[name](text))
          throw new Error("later")
        })
        .catch((error) => error._tag ?? error.message)
    const all = async () => [await attempt("brief"), await attempt("lasting"), await attempt("doubtful")]
    await all()
    expect(await prune(engine, { olderThan: 0 })).toMatchObject({ receipts: 0, resumes: 0 })
    await time.pass(100)
    expect(await prune(engine, { olderThan: 0 })).toMatchObject({ receipts: 1, resumes: 2 })
    expect(await all()).toEqual(["later", "later", "WriteInDoubt"])
    expect(ran).toEqual(["brief", "lasting", "doubtful", "brief"])
  })

  test("leaves valid results as hits, even with nothing to be kept", async () => {
    const engine = store.engine()
    const { get, set, ran } = world(engine)
    await engine.withTask("k", () => get("a"))
    await get("c")
    await set("b", 1)
    await prune(engine, { olderThan: 0 })
    await engine.withTask("k", () => get("a"))
    await get("c")
    expect(ran).toEqual(["get a", "get c", "set b"])
  })

  test("settles a dead writer's marks and a backlog of outside writes, and drops its lease", async () => {
    await store.sql("select reprise._announce('dead', 'n', 'w', '{a}', null, 1000)")
    await store.sql("select count(reprise.invalidate('a')) from generate_series(1, 2500)")
    await time.pass(2)
    expect(await prune(store.engine())).toMatchObject({ leases: 1 })
    expect(await store.sql("select from reprise._invalidations where open")).toEqual([])
    expect(await time.counts()).toMatchObject({ _marks: 6, _pending: 0, _ticks: 1 })
  })

  test("drops old slots, but not the one that a schedule goes on from", async () => {
    await store.sql(`insert into reprise._slots
      (namespace, schedule, scheduled_at, local_date, cron, timezone, state, planned, free_at, finished_at)
      select 'n', 's', at, '', '', '', 'done', true, at, case when n > 1 then at end
      from generate_series(1, 4) n, lateral (select reprise._after(n) as at) t`)
    await time.pass(31)
    expect(await prune(store.engine())).toMatchObject({ slots: 2 })
  })

  test("is the store's, so an engine that names none does not cut it short", async () => {
    const patient = store.engine({ retention: "forever" })
    await patient.withTask("old", () => {})
    await patient.close()
    await time.pass(400)
    const other = store.engine()
    await other.withTask("new", () => {})
    await other.flush()
    await prune(other)
    expect(await other.lookup("old")).toBeDefined()
    await prune(store.engine({ retention: "1 year" }))
    expect(await other.lookup("old")).toBeUndefined()
    expect(() => store.engine({ retention: 30 })).toThrow("retention is 30")
  })

  test("happens as a short script exits, but not for one that only looks or replays offline", async () => {
    const script = (code) => runScript(`import { lookup, withTask } from "reprise"; await ${code}`, store.env)
    await script(`withTask("old", () => {})`)
    await time.pass(31)
    await script(`withTask("old", () => lookup("old"), { mode: "offline" })`)
    expect(await time.counts()).toMatchObject({ _trajectories: 1, _runs: 1 })
    await script(`withTask("new", () => {})`)
    expect(await store.sql("select task_key from reprise._trajectories")).toEqual([{ task_key: "new" }])
  })
})

describePostgres("retention", (store) => {
  const time = travelling(store)

  test("happens in the background of an engine that is never flushed", async () => {
    await store.sql("insert into reprise._leases values ('dead', 'dead', '2000-01-01')")
    await store.engine().withTask("k", () => {})
    await vi.waitUntil(async () => (await time.counts())._leases === 0, { timeout: 20_000, interval: 100 })
  })

  test("counts each row once when many prune at once, and waits for no lock", async () => {
    await store.sql("insert into reprise._leases select n, n, '2000-01-01' from generate_series(1, 5000) n")
    const other = postgres(store.options.databaseUrl, { max: 1 })
    onTestFinished(() => other.end())
    await other.unsafe("begin; select from reprise._leases where key = '7' for update")
    const totals = await Promise.all([1, 2, 3, 4].map(() => prune(store.engine())))
    expect(totals.reduce((sum, { leases }) => sum + leases, 0)).toBe(4999)
    await other.unsafe("rollback")
  })

  test("never changes a verdict from outdated to fresh, nor any by compacting", async () => {
    const spaces = ["*", "a", "a/1", "a/2", "b"]
    const mark = fc.tuple(
      fc.constantFrom("", "n", "m"),
      fc.constantFrom(...spaces),
      fc.constantFrom(null, null, "x", "y"),
      fc.nat(12),
    )
    // All stamps from before a case are alike, so 0 and the latest of them stand for the rest.
    const verdicts = (since) =>
      store.sql(
        `select reprise._outdated(n, replace(probes, ':0', ':' || stamp), acts) is not null as outdated
        from unnest('{n,m}'::text[]) n, json_array_elements_text($1::text::json) probes,
          unnest(0::bigint || array(select generate_series($2::bigint, reprise._clock()))) stamp,
          unnest(array[null, '{"x":1}', '{"x":1,"y":1}']) acts order by n, probes, stamp, acts`,
        [JSON.stringify(spaces.map((path) => probesFor([[path, 0]]).json)), String(since)],
      )
    const engine = store.engine()
    const property = fc.asyncProperty(fc.array(mark, { minLength: 1, maxLength: 12 }), async (marks) => {
      await store.sql("delete from reprise._marks")
      await store.sql("update reprise._upkeep set compacted_seq = 0")
      const since = await clock(store)
      for (const [namespace, path, act, days] of marks) {
        await store.sql("select reprise._mark(gen_random_uuid()::text, $1, array[$2], 'w', $3, false)", [
          namespace,
          path,
          act,
        ])
        await time.pass(days)
      }
      const before = await verdicts(since)
      await prune(engine, { olderThan: "forever" })
      expect(await verdicts(since)).toEqual(before)
      await prune(engine)
      const after = await verdicts(since)
      expect(after).toHaveLength(before.length)
      expect(before.filter(({ outdated }, i) => outdated && !after[i].outdated)).toEqual([])
    })
    await fc.assert(property, { seed: 3, numRuns: 25 })
  })
})
