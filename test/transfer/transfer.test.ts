import { Readable } from "node:stream"
import * as Effect from "effect/Effect"
import fc from "fast-check"
import { createEngine } from "reprise"
import { expect, onTestFinished, test } from "vitest"
import { coreOf } from "../../src/promise/engine.ts"
import { prune } from "../../src/runtime/retention.ts"
import { carried, leftOut } from "../../src/store/transfer/carried.ts"
import { exportStore } from "../../src/transfer/export.ts"
import { importStore } from "../../src/transfer/import.ts"
import {
  describePostgres,
  describeStores,
  newFolder,
  newMigratedDatabase,
  serverUrl,
  sqlOn,
} from "../support/stores.ts"
import { pause, sources, world } from "../support/tools.ts"

async function dump(engine, options = { namespace: coreOf(engine).root.namespace }) {
  let text = ""
  await Effect.runPromise(exportStore(coreOf(engine), (lines) => Effect.sync(() => (text += lines)), options))
  return text
}

const load = (engine, text) => Effect.runPromise(importStore(coreOf(engine), Readable.from([Buffer.from(text)])))

/** An engine on a new store, in the test's namespace. */
async function elsewhere(store, isEmbedded = !serverUrl) {
  const database = isEmbedded ? undefined : await newMigratedDatabase()
  const place = database ? { databaseUrl: database.url } : { dataDir: newFolder() }
  const engine = createEngine({ ...place, namespace: store.namespace })
  onTestFinished(async () => {
    await engine.close()
    await database?.drop()
  })
  return engine
}

/** A job that reads paths, and a mailer whose write runs once for each recipient. */
function app(engine, data = {}) {
  const { get, set, ran } = world(engine, data)
  const mailer = { fail: false, wait: async () => {} }
  const send = (once) =>
    engine.tool({ name: `send_${typeof once}`, kind: "write", writes: ["mail"], once, key: (to) => to }, async (to) => {
      ran.push(`send ${to}`)
      await mailer.wait()
      if (mailer.fail) throw new Error("timeout")
      return `sent ${ran.length}`
    })
  const job = (key, ...paths) =>
    engine.withTask(key, async (task) => {
      for (const path of paths) await get(path)
      return sources(task)
    })
  return { get, set, ran, job, mailer, mail: send((to) => to), mailInTask: send("task") }
}

const inDoubt = async ({ mailer, mail }, to) => {
  mailer.fail = true
  await expect(mail(to)).rejects.toThrow("timeout")
  mailer.fail = false
  return (await mail(to).catch((error) => error)).receipt
}

describeStores("export and import", (store) => {
  test("every table is carried with all of its columns, or knowingly left out", async () => {
    const tables = await store.sql(`
      select substr(table_name, 2) as name, json_agg(column_name order by column_name) as columns
      from information_schema.columns join information_schema.tables using (table_schema, table_name)
      where table_schema = 'reprise' and table_type = 'BASE TABLE' and column_name <> 'mark_keys' group by table_name`)
    const asSets = (list) => Object.fromEntries(list.map(({ name, columns }) => [name, new Set(columns)]))
    expect(asSets(carried)).toEqual(asSets(tables.filter(({ name }) => !(name in leftOut))))
  })

  test("in an empty store of the other kind, fresh stays fresh, stale stays stale and receipts hold", async () => {
    const from = store.engine()
    const odd = { at: new Date(0), text: "\0 \ud800 \u2028 \x1e \\u0000 '\"", big: 1n }
    const there = app(from, { "a/1": odd })
    for (const path of ["a/1", "b", "c", "d"]) await there.set(path, path === "a/1" ? odd : 1)
    await there.job("fresh", "a/1")
    await there.job("stale", "a/1", "b")
    await there.get("c")
    await there.get("d")
    await there.set("b", 2)
    await there.set("d", 2)
    const receipt = await there.mail("ann")
    await there.set("later", 1)

    const to = await elsewhere(store, !serverUrl || (store.kind === "postgres" && !process.env.REPRISE_TEST_STORE))
    await load(to, await dump(from, {}))
    const here = app(to)
    expect([(await to.lookup("fresh")).status, (await to.lookup("stale")).status]).toEqual(["fresh", "stale"])
    expect(await here.job("stale", "a/1", "b")).toEqual(["replay", "live"])
    expect(await to.withTask("fresh", () => here.get("a/1"))).toEqual(odd)
    expect([await here.get("c"), await here.get("d"), await here.mail("ann")]).toEqual([1, undefined, receipt])
    expect(here.ran).toEqual(["get b", "get d"])
    await here.set("a", 1)
    expect(await here.job("fresh", "a/1")).toEqual(["live"])
  })
})

describePostgres("export and import", (store) => {
  async function pair() {
    const [from, to] = [store.engine(), await elsewhere(store)]
    return { from, to, there: app(from), here: app(to), carry: async () => load(to, await dump(from)) }
  }

  test("a write of either store outdates the other's reads, whichever clock is ahead", async () => {
    for (const ahead of ["there", "here"]) {
      const both = await pair()
      const { there, here, carry } = both
      for (let i = 0; i < 20; i++) await both[ahead].set("noise", i)
      await there.job(`theirs ${ahead}`, "x", "quiet")
      await here.job("ours", "y", "quiet")
      await here.set("x", 1)
      await there.set("y", 1)
      await carry()
      expect(await here.job(`theirs ${ahead}`, "x", "quiet")).toEqual(["live", "replay"])
      expect(await here.job("ours", "y", "quiet")).toEqual(["live", "replay"])
    }
  })

  test("no mix of reads, writes, exports and imports serves what a known write has outdated", async () => {
    const [from, to] = [store.engine(), await elsewhere(store)]
    const data = { a: 0, b: 0 }
    const tools = [world(from, data), world(to, data)]
    const step = fc.tuple(
      fc.constantFrom("job", "job", "read", "write", "write", "export", "import", "import", "forget"),
      fc.constantFrom(0, 1),
      fc.constantFrom("a", "b"),
      fc.nat(),
    )
    let runs = 0
    const property = fc.asyncProperty(fc.array(step, { minLength: 20, maxLength: 30 }), async (steps) => {
      const namespace = `${store.namespace}-${runs++}`
      // One world, whose values only rise. A store knows of its own writes, and of those in the files that it took.
      const sides = [from, to].map((engine, i) => ({ engine, tools: tools[i], known: { a: 0, b: 0 } }))
      const files = []
      for (const [kind, side, path, pick] of steps) {
        const { engine, tools, known } = sides[side]
        const inSession = (body) => engine.withSession(body, { namespace })
        if (kind === "job" || kind === "read") {
          const read = () => tools.get(path)
          const value = await (kind === "job" ? engine.withTask(path, read, { namespace }) : inSession(read))
          expect(value).toBeGreaterThanOrEqual(known[path])
        } else if (kind === "write") await inSession(() => tools.set(path, (known[path] = data[path] + 1)))
        else if (kind === "forget") await engine.forget(path, { namespace })
        else if (kind === "export" || files.length === 0) files.push([await dump(engine, { namespace }), { ...known }])
        else {
          const [text, theirs] = files[pick % files.length]
          await load(engine, text)
          for (const each of ["a", "b"]) known[each] = Math.max(known[each], theirs[each])
        }
      }
    })
    await fc.assert(property, { seed: 4, numRuns: 12, endOnFailure: true })
  })

  test("marks that retention has folded away still outdate, on either side", async () => {
    const fold = async (engine) => {
      for (const table of ["_invalidations", "_marks"])
        await sqlOn(engine, `update reprise.${table} set at = at - interval '40 days'`)
      expect((await Effect.runPromise(prune(coreOf(engine)))).marks).toBeGreaterThan(0)
    }
    const [from, empty, used] = [await elsewhere(store), await elsewhere(store), await elsewhere(store)]
    const there = app(from)
    await there.job("before", "x")
    const early = await dump(from)
    await there.set("x", 1)
    await fold(from)
    await there.job("after", "y")
    await load(empty, await dump(from))
    const moved = app(empty)
    expect([await moved.job("before", "x"), await moved.job("after", "y")]).toEqual([["live"], ["replay"]])

    const here = app(used)
    await here.set("x", 1)
    await fold(used)
    await load(used, early)
    expect(await here.job("before", "x")).toEqual(["live"])
  })

  test("a namespace moves into a busy store fresh, and touches no other", async () => {
    const { from, to, there, here, carry } = await pair()
    await store.sql("select reprise.invalidate('x')")
    await there.set("x", 1)
    await there.job("job", "x")
    await from.withTask("private", () => there.get("secret"), { namespace: "third" })
    const neighbour = () => to.withTask("job", async (task) => (await here.get("x"), sources(task)), { namespace: "n" })
    await to.invalidate("x", { namespace: "n" })
    await neighbour()
    expect(await dump(from)).not.toContain("secret")
    await carry()
    expect([await here.job("job", "x"), await neighbour()]).toEqual([["replay"], ["replay"]])
  })

  test("a write that lands while the file is being read outdates it", async () => {
    const { from, to, there, here } = await pair()
    for (let i = 0; i < 5; i++) await there.set("noise", i)
    await from.withTask("big", (task) => task.step("pad", () => "x".repeat(5_000_000)))
    await there.job("job", "x")
    const text = await dump(from)
    async function* slowly() {
      yield Buffer.from(text)
      await here.set("x", 1)
    }
    await Effect.runPromise(importStore(coreOf(to), slowly()))
    expect(await here.job("job", "x")).toEqual(["live"])
  })

  test("a second import changes nothing, and an older file revives nothing", async () => {
    const { from, to, there, here } = await pair()
    await there.set("x", 1)
    await there.job("job", "x")
    await there.mail("ann")
    await from.flush()
    const older = await dump(from)
    await load(to, older)
    expect(Object.values(await load(to, older)).filter(({ added }) => added > 0)).toEqual([])
    expect(await here.job("job", "x")).toEqual(["replay"])

    await there.set("x", 2)
    await load(to, await dump(from))
    expect((await to.lookup("job")).status).toBe("stale")
    await to.forget("job")
    await load(to, older)
    expect(await here.job("job", "x")).toEqual(["live"])
  })

  test("an export of an import is as good as the first", async () => {
    const { to, there, carry } = await pair()
    await there.job("job", "x", "y")
    for (const path of ["x", "p", "q", "r"]) await there.set(path, 1)
    await carry()
    const third = await elsewhere(store)
    await load(third, await dump(to))
    expect(await app(third).job("job", "x", "y")).toEqual(["live", "replay"])
  })

  test("a write in flight at the export arrives in doubt, and its reads outdated", async () => {
    const { there, here, carry } = await pair()
    await there.job("job", "mail")
    const gate = pause()
    there.mailer.wait = gate.wait
    const sending = there.mail("ann")
    await gate.reached
    await carry()
    await expect(here.mail("ann")).rejects.toMatchObject({ _tag: "WriteInDoubt" })
    expect(await here.job("job", "mail")).toEqual(["live"])
    expect(await here.job("job", "mail")).toEqual(["replay"])
    gate.resume()
    const receipt = await sending
    await carry()
    expect(await here.mail("ann")).toBe(receipt)
    expect(here.ran).toEqual(["get mail"])
  })

  test("an export is one instant, whatever happens while it is written", async () => {
    const { from, to, there, here } = await pair()
    await there.job("job", "x")
    await there.set("x", 1)
    let text = ""
    const meddle = (lines) =>
      Effect.promise(async () => {
        if (text === "") await from.forget("job").then(() => there.job("late", "x"))
        text += lines
      })
    await Effect.runPromise(exportStore(coreOf(from), meddle, { namespace: store.namespace }))
    await load(to, text)
    expect([(await to.lookup("job")).status, await to.lookup("late")]).toEqual(["stale", undefined])
    expect(await here.job("job", "x")).toEqual(["live"])
  })

  test("no receipt is weakened or overwritten, and one that holds nothing back gives way", async () => {
    const { from, to, there, here, carry } = await pair()
    const mine = { both: await here.mail("both"), "retry there": await here.mail("retry there") }
    await there.mail("both")
    await from.resolve(await inDoubt(there, "retry there"), { outcome: "retry" })
    await inDoubt(here, "doubt here")
    await there.mail("doubt here")
    await to.resolve(await inDoubt(here, "retry here"), { outcome: "retry" })
    const theirs = await there.mail("retry here")
    const settled = await inDoubt(there, "settled")
    await carry()
    await to.resolve(settled, { outcome: "retry" })
    await carry()

    here.ran.length = 0
    for (const [who, receipt] of Object.entries({ ...mine, "retry here": theirs }))
      expect(await here.mail(who)).toBe(receipt)
    await expect(here.mail("doubt here")).rejects.toMatchObject({ _tag: "WriteInDoubt" })
    await here.mail("settled")
    expect(here.ran).toEqual(["send settled"])
  })

  test("a failed attempt resumes in the new store, and only until it has committed", async () => {
    const { from, to, there, here } = await pair()
    const attempt = (engine, { get, mailInTask }, who, end = () => {}) =>
      engine.withTask("job", async (task) => {
        await get("x")
        await mailInTask(who)
        end()
        return sources(task)
      })
    await expect(attempt(from, there, "ann", () => JSON.parse(""))).rejects.toThrow(SyntaxError)
    const text = await dump(from)
    await load(to, text)
    expect(await attempt(to, here, "ann")).toEqual(["resumed", "receipt"])
    await attempt(to, here, "bob")
    expect(await load(to, text)).toMatchObject({ resumes: { rows: 2, added: 0 }, receipts: { rows: 1, added: 0 } })
    expect((await attempt(to, here, "ann")).at(-1)).toBe("receipt")
  })

  /** A task that mails a text which is worded anew whenever `x` has changed. */
  function letters(engine, { get, mailInTask }, sent) {
    return (key, { isDraft = false, end = () => {} } = {}) =>
      engine.withTask(key, async (task) => {
        await get("x")
        const text = await task.step("word", () => crypto.randomUUID())
        if (!isDraft) await mailInTask(text)
        if (!isDraft) sent.add(text)
        end()
      })
  }

  test("a write that the file brings is not worded anew by the store's own recording", async () => {
    const [from, to] = [store.engine(), await elsewhere(store, true)]
    const [data, sent] = [{}, new Set()]
    const [there, here] = [app(from, data), app(to, data)]
    const [theirs, ours] = [letters(from, there, sent), letters(to, here, sent)]
    await theirs("moved twice")
    const trial = await dump(from)
    await load(to, trial)
    await there.set("x", 1)
    await theirs("moved twice")
    await theirs("tried here")
    await expect(theirs("failed there", { end: () => JSON.parse("") })).rejects.toThrow(SyntaxError)
    for (const key of ["tried here", "failed there"]) await ours(key, { isDraft: true })
    await load(to, await dump(from))
    await load(to, trial)
    for (const key of ["moved twice", "tried here", "failed there"]) await ours(key)
    expect([sent.size, here.ran.filter((call) => call.startsWith("send"))]).toEqual([4, []])
    const orphans = `select from reprise._steps s
      where not exists (select from reprise._trajectories t where s.recording in (t.recording, t.previous))`
    expect(await sqlOn(to, orphans)).toEqual([])
  })

  test("a recording that guards a later write of its own stays", async () => {
    const { from, to, there, here, carry } = await pair()
    const sent = new Set()
    await letters(from, there, sent)("job")
    await letters(to, here, sent)("job")
    expect(await carry()).toMatchObject({ trajectories: { added: 0 } })
    await letters(to, here, sent)("job")
    expect(sent.size).toBe(2)
  })

  test("chosen tasks make a fixture that tells nothing else", async () => {
    const { from, to, there, here } = await pair()
    await there.job("chosen", "x", "y")
    await there.job("other", "private")
    await there.mail("private")
    for (const path of ["y", "private"]) await there.set(path, 1)
    const text = await dump(from, { keys: ["chosen"] })
    expect(text).not.toContain("private")
    await load(to, text)
    await to.withTask("chosen", () => here.get("y"), { mode: "offline" })
    expect(here.ran).toEqual([])
    expect(await here.job("chosen", "x", "y")).toEqual(["replay", "live"])
  })

  test("a long task in a fixture stays outdated by a write, a pending change and a broken watch", async () => {
    const { from, to, there, here } = await pair()
    const paths = (root) => Array.from({ length: 120 }, (_, n) => `${root}/all/${n}`)
    const roots = ["written", "pending", "watched", "fresh"]
    await sqlOn(from, "create table watched ()")
    await sqlOn(from, "select reprise.watch('watched')")
    for (const root of roots) await there.job(root, ...paths(root))
    await there.set("written/all/7", 1)
    await sqlOn(from, "select reprise.invalidate('pending/all/7')")
    await sqlOn(from, "alter table watched disable trigger user")
    await load(to, await dump(from, { keys: roots }))
    await sqlOn(from, "select reprise.unwatch('watched')")
    for (const root of roots) await here.job(root, ...paths(root))
    expect(here.ran).toEqual(["written/all/7", "pending/all/7", ...paths("watched")].map((path) => `get ${path}`))
  })

  test("a task brings the tasks inside it, at any depth", async () => {
    const { from, to, there, here } = await pair()
    const nested = (engine, { get }, options) => {
      const middle = () => engine.withTask('it\'s "é"', () => engine.withTask("inmost", () => get("x")))
      return engine.withTask("outer", middle, options)
    }
    await nested(from, there)
    await there.job("other", "private")
    const text = await dump(from, { keys: ["outer"] })
    expect(text).not.toContain("private")
    await load(to, text)
    await nested(to, here, { mode: "offline" })
    expect(here.ran).toEqual([])
  })

  test("a damaged file imports nothing and names the line", async () => {
    const { from, to, there } = await pair()
    await there.mail("ann")
    await there.job("job", "x")
    await from.withTask("big", (task) => task.step("pad", () => "x".repeat(5_000_000)))
    await from.flush()
    const text = await dump(from)
    const lines = text.split("\n").slice(0, -1)
    const cases = [
      ["", 1, "empty"],
      ['{"hello":1}\n', 1, "not the header"],
      [text.replace('"version":1', '"version":2'), 1, "newer Reprise"],
      [text.replace('"clock":', '"clock":1'), 1, "checksum"],
      [lines.toSpliced(2, 1).join("\n"), 3, "checksum"],
      [text.replace('"done"', '"retry"'), lines.findIndex((line) => line.includes('"done"')) + 1, "checksum"],
      [`${lines.slice(0, -1).join("\n")}\n`, lines.length, "missing"],
      [text.slice(0, -20), lines.length, "cut short"],
      [`${lines[0]}\n{"table":"steps","row":{"args":[${"{},".repeat(300_000)}{}]}}\n`, 2, "cut short or damaged"],
      [`${lines[0]}\n{"table":"steps","row":{"args":${"[".repeat(50_000)}${"]".repeat(50_000)}}}\n`, 2, "checksum"],
      [text + text, lines.length + 1, "after the last row"],
    ]
    for (const [file, line, problem] of cases)
      await expect(load(to, file)).rejects.toThrow(new RegExp(`^Line ${line} of the export .*${problem}`))
    expect(JSON.parse(await dump(to)).rows).toBe(0)
    expect(await sqlOn(to, "select from pg_tables where tablename like '\\_transfer%'")).toEqual([])
    expect(await load(to, `\ufeff${text.replaceAll("\n", "\r\n")}\r\n`)).toMatchObject({ receipts: { added: 1 } })
  })
})
