import { once } from "node:events"
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { createEngine } from "reprise"
import { expect, onTestFinished, test, vi } from "vitest"
import {
  describeEmbedded,
  describeOneStore,
  describePostgres,
  newDatabase,
  newFolder,
  serverUrl,
  tempFolder,
} from "../support/stores.ts"
import { sources, world } from "../support/tools.ts"
import { commandOn, reprise, start } from "./support.ts"

function app(engine, data = {}) {
  const { get, set, ran } = world(engine, data)
  const job = (key, ...paths) =>
    engine.withTask(key, async (task) => {
      for (const path of paths) await get(path)
      return sources(task)
    })
  const charge = engine.tool({ name: "charge", kind: "write", writes: [], once: (id) => id }, async (id) => {
    ran.push(`charge ${id}`)
    if (data.down) throw new Error("timeout")
    return "charged"
  })
  return { data, set, ran, job, charge }
}

describeOneStore("the command", (store) => {
  const { whole, run, text, json } = commandOn(store)

  test("list, show, why and diff follow a recording through a write", async () => {
    const engine = store.engine()
    const { job, set } = app(engine, { orders: { total: 1 }, fx: 2 })
    await job("daily-report:1f", "orders", "fx")
    await job("weekly", "fx")
    await set("orders", { total: 5 })
    await engine.flush()
    const [list, stale, page, show, why, first] = await Promise.all([
      text("list"),
      json("list", "--status", "stale"),
      run("list", "--limit", "1"),
      text("show", "daily"),
      text("why", "daily"),
      text("diff", "daily"),
    ])
    expect(list).toMatch(/^KEY +STATUS.*\nweekly +fresh +1 .*\ndaily-report:1f +stale +2 /)
    expect(stale.items.map(({ key }) => key)).toEqual(["daily-report:1f"])
    expect(await text("list", "--cursor", /--cursor (\S+)/.exec(page.stderr)[1])).toMatch(/\ndaily-report/)
    expect(show).toMatch(/0 +get\("orders"\) +live +[█·]{20} .* stale +\{"total":1\}\n1 +get\("fx"\).* may run +2\n/)
    expect(why).toMatch(/0 +get\("orders"\) +outdated by set \(orders\)/)
    expect(first).toContain("only once")
    await job("daily-report:1f", "orders", "fx")
    expect(await text("diff", "daily")).toContain('~ 0. get("orders")\n    result.total: 1 → 5')
  })

  test("a mistaken key exits with 3 and suggests what was meant", async () => {
    const engine = store.engine()
    const { job } = app(engine)
    for (const key of ["report-10", "report-11", "invoice:0123456789abcdef"]) await job(key)
    await engine.withTask("theirs", () => {}, { namespace: `${store.namespace}-b` })
    const answers = await Promise.all([
      run("show", "invocie"),
      run("why", "report-1"),
      run("diff", "theirs"),
      run("show", "zzz"),
      run("forget", "invoice"),
    ])
    expect(answers.map(({ code, stdout }) => [code, stdout])).toEqual(answers.map(() => [3, ""]))
    expect(answers.map(({ stderr }) => stderr)).toEqual([
      expect.stringContaining("Did you mean:\n  invoice:0123456789abcdef\n"),
      expect.stringMatching(/Several keys.*\n {2}report-11\n {2}report-10/),
      expect.stringContaining(`--namespace with one of:\n  ${store.namespace}-b`),
      expect.stringContaining("reprise list"),
      expect.stringContaining("Did you mean:\n  invoice:0123456789abcdef\n"),
    ])
    expect(await engine.lookup("invoice:0123456789abcdef")).toBeDefined()
  })

  test("terminal escapes in keys, arguments and results stay text, and JSON keeps them", async () => {
    const nasty = "\x1b[2J\x1b]0;title\x07\x9b31m\r\nforged\u202e"
    const engine = store.engine()
    const { job, set } = app(engine, { [nasty]: nasty })
    await job(`key${nasty}`, nasty)
    await set(nasty, `${nasty}!`)
    await job(`key${nasty}`, nasty)
    await set(nasty, 1)
    const answers = await Promise.all([
      ...[["list"], ["show", "key", "--full"], ["why", "key"], ["diff", "key"], ["export"]].map((args) =>
        text(...args),
      ),
      run("show", "kay\x1b[2J").then(({ stderr }) => stderr),
      whole(["sql", "select task_key, result from reprise.steps"]).then(({ stdout }) => stdout),
    ])
    for (const answer of answers) {
      expect(answer).toContain("\\u001b[2J")
      expect(answer).not.toMatch(/[^\P{Cc}\n]|\u202e|^forged/mu)
    }
    expect((await json("show", "key")).steps[0].result).toBe(`${nasty}!`)
  })

  test("invalidate and forget reach a running program, in their own namespace only", async () => {
    const { job } = app(store.engine())
    const other = app(store.engine({ namespace: `${store.namespace}-b` }))
    await Promise.all([job("job", "a/1", "b", "c"), other.job("job", "a/1")])
    await text("invalidate", "a", "c/")
    expect([await job("job", "a/1", "b", "c"), await other.job("job", "a/1")]).toEqual([
      ["live", "replay", "live"],
      ["replay"],
    ])
    await Promise.all([text("forget", "job"), whole(["invalidate", "a", "--all-namespaces"])])
    expect([await job("job", "b"), await other.job("job", "a/1")]).toEqual([["live"], ["live"]])
  })

  test("invalidate reaches padded and listed key spaces, and tells of a namespace that has nothing", async () => {
    const { job } = app(store.engine())
    const paths = ["a", "b", "c", "d", "e", "Doe, Jo", "other"]
    await job("job", ...paths)
    expect((await run("invalidate", " a\r", "b, c", "d\ne", "Doe, Jo")).stderr).toBe("")
    expect(await job("job", ...paths)).toEqual([...Array(6).fill("live"), "replay"])
    expect((await whole(["invalidate", "a", "-n", "mistyped"])).stderr).toContain('"mistyped" holds no results')
  })

  test("a second namespace, and a duration that may be months, are refused", async () => {
    const twice = { code: 2, stderr: expect.stringContaining("one namespace") }
    expect(await run("invalidate", "a", "-n", "another")).toMatchObject(twice)
    expect(await run("-n", "another", "export")).toMatchObject(twice)
    const months = await whole(["prune", "--older-than", "6M"])
    expect(months).toMatchObject({ code: 2, stderr: expect.stringContaining("with its unit") })
  })

  test("sql keeps every digit of a number inside JSON", async () => {
    const digits = "9007199254740993"
    const given = `[${digits}, -1.00000000000000000001, 0.30000000000000004, 2.5000000000000000, "\\" ${digits} \\\\", 7]`
    const { stdout } = await whole(["sql", "select $1::text::jsonb as j", "--param", given, "--json"])
    expect(JSON.parse(stdout)[0].j).toEqual([digits, "-1.00000000000000000001", 0.1 + 0.2, 2.5, `" ${digits} \\`, 7])
  })

  test("resolve lists the writes in doubt, and settles them as the error says", async () => {
    const { charge, data, ran } = app(store.engine(), { down: true })
    const advice = {}
    for (const id of ["paid", "lost"]) {
      await charge(id).catch(() => {})
      const { message } = await charge(id).catch((error) => error)
      advice[id] = [...message.matchAll(/`reprise ([^`]+)`/g)].map(([, line]) => line.split(" "))
    }
    const [listed, ...mistakes] = await Promise.all([
      whole(["resolve"]),
      run("resolve", advice.paid[0][1]),
      run(...advice.paid[0], "--retry"),
      run(...advice.paid[0], "--result", "sent"),
      run("resolve", "nope", "--done"),
    ])
    expect(listed.stdout).toMatch(new RegExp(`${advice.paid[0][1]} --try 1 charge\\("paid"\\)`))
    expect(mistakes.map(({ code }) => code)).toEqual([2, 2, 2, 2])
    await Promise.all([text(...advice.paid[0], "--result", '{"id":7}'), text(...advice.lost[1])])
    data.down = false
    ran.length = 0
    expect([await charge("paid"), await charge("lost"), ran]).toEqual([{ id: 7 }, "charged", ["charge lost"]])
    expect((await json("resolve")).items).toEqual([])
  })

  test("sql reads an argument or standard input, and writes only when told to", async () => {
    const [asJson, piped, refused, wrong, several] = await Promise.all([
      whole(["--json", "sql", "select $1::text as a, 2 as a, null as b", "--param", "it's"]),
      whole(["sql"], { input: "\ufeff-- a report\r\nselect 1 as one;\r\n" }),
      whole(["sql", "create table notes (text text)"]),
      whole(["sql", "select * from reprise.nope"]),
      whole(["sql", "select 1; select 2"]),
    ])
    expect(JSON.parse(asJson.stdout)).toEqual([{ a: "it's", a_2: 2, b: null }])
    expect(piped.stdout).toBe("one\n  1\n(1 row)\n")
    expect([refused.code, wrong.code]).toEqual([2, 2])
    const views = await store.sql("select viewname from pg_views where schemaname = 'reprise' and viewname !~ '^_'")
    const [, named] = /reprise\.nope.*The views are (.*)/.exec(wrong.stderr)
    expect(new Set(named.match(/(?<=reprise\.)\w+/g))).toEqual(new Set(views.map(({ viewname }) => viewname)))
    expect(several.stderr).toContain("only one statement at a time")
    await whole(["sql", "--write", "create table notes (text text)"])
    expect(await store.sql("select * from notes")).toEqual([])
  })

  test("stats counts hits per tool, within its window", async () => {
    const engine = store.engine()
    const { job } = app(engine)
    for (let i = 0; i < 4; i++) await job("job", "a")
    await engine.flush()
    const [table, before, wrong] = await Promise.all([
      text("stats", "--since", "7 days"),
      json("stats", "--until", "2001-01-01"),
      run("stats", "--since", "last week"),
    ])
    expect(table).toMatch(/\nget +4 +3 +1 +75\.0% /)
    expect([before.total.calls, wrong.code]).toEqual([0, 2])
  })

  test("show prints one step's result whole", async () => {
    const big = "x".repeat(100_000)
    await app(store.engine(), { big }).job("job", "a", "big")
    const [found, missing] = await Promise.all([text("show", "job", "--step", "1"), run("show", "job", "--step", "2")])
    expect([JSON.parse(found), missing.code]).toEqual([big, 3])
  })

  test("a server that may only read makes no store", async () => {
    const folder = tempFolder()
    const answer = await reprise(["serve", "--read-only", "--port", "0", "--data-dir", folder])
    expect([answer.code, readdirSync(folder)]).toEqual([3, []])
  })

  test("prune removes an expired recording and keeps a live one", async () => {
    const engine = store.engine()
    await engine.withTask("old", () => {}, { ttl: "1 ms" })
    await engine.withTask("new", () => {})
    const bare = await whole(["prune", "--older-than", "7"])
    expect([bare.code, bare.stderr]).toEqual([2, expect.stringContaining("--older-than is")])
    expect((await whole(["prune", "--older-than", "0"])).stdout).toMatch(/trajectories +1\n/)
    expect([await engine.lookup("old"), (await engine.lookup("new")).status]).toEqual([undefined, "fresh"])
  })

  test("a closed pipe ends quietly, and leaves nothing behind", async () => {
    await store.engine().withTask("big", (task) => task.step("pad", () => "x".repeat(2_000_000)))
    for (const args of [["export"], ["show", "big", "--full"]]) {
      const { child, exited } = start([...args, "-n", store.namespace], { env: store.env })
      await once(child.stdout, "data")
      child.stdout.destroy()
      expect(await exited).toMatchObject({ code: 0, stderr: "" })
    }
    expect(await staged()).toEqual([])
  })

  const staged = () => store.sql("select from pg_tables where starts_with(tablename, '_transfer')")

  test("an interrupted import adds nothing, and a failed export keeps the file before it", async () => {
    const engine = store.engine()
    await engine.withTask("big", (task) => task.step("pad", () => "x".repeat(5_000_000)))
    await engine.flush()
    const folder = tempFolder()
    const file = join(folder, "backup.jsonl")
    expect(await text("export", file)).toMatch(/^Exported 1 recording, 0 receipts/)
    const backup = readFileSync(file, "utf8")
    expect((await run("export", file, "--key", "nope")).code).toBe(3)
    await store.sql("select reprise.invalidate('everywhere')")
    const typo = await whole(["export", file, "-n", "typo"])
    expect(typo).toMatchObject({ code: 3, stdout: "", stderr: expect.stringContaining('"typo" holds nothing') })
    expect((await whole(["export", "big", "-n", store.namespace], { cwd: folder })).stderr).toContain("--key big")
    expect([readdirSync(folder), readFileSync(file, "utf8") === backup]).toEqual([["backup.jsonl"], true])
    expect(statSync(file).mode & 0o077).toBe(0)

    await engine.forget("big")
    const { child, exited } = start(["import"], { env: store.env, input: null })
    child.stdin.write(backup.slice(0, -5))
    await vi.waitFor(async () => expect(await staged()).toHaveLength(1), 30_000)
    child.kill("SIGINT")
    expect((await exited).code).toBe(130)
    expect([await engine.lookup("big"), await staged()]).toEqual([undefined, []])

    writeFileSync(file, backup.slice(0, 3_000_000))
    expect(await whole(["import", file])).toMatchObject({ code: 2, stderr: expect.stringMatching(/Line \d+ of/) })
  })
})

describeEmbedded("the command, while a program holds the folder", (store) => {
  const { whole, json } = commandOn(store)

  test("sql answers, and a pipe carries the store to another", async () => {
    const there = app(store.engine())
    await there.job("job", "a")
    await there.charge(1)
    const counted = await whole(["sql", "select count(*) from reprise.steps", "--json"])
    expect(JSON.parse(counted.stdout)).toEqual([{ count: 1 }])

    const database = serverUrl && (await newDatabase())
    const place = database ? { databaseUrl: database.url } : { dataDir: newFolder() }
    const engine = createEngine({ ...place, namespace: store.namespace })
    onTestFinished(() => engine.close().then(() => database?.drop()))
    const exporting = start(["export"], { env: store.env })
    const importing = start(["import", database ? "--database-url" : "--data-dir", ...Object.values(place)], {
      input: null,
    })
    exporting.child.stdout.pipe(importing.child.stdin)
    expect((await importing.exited).stdout).toMatch(/receipts +1 +0\n/)
    const here = app(engine)
    expect([await here.job("job", "a"), await here.charge(1), here.ran]).toEqual([["replay"], "charged", []])
    expect((await json("list")).items).toHaveLength(1)
  })
})

describePostgres("reprise migrate", (store) => {
  test("checks without changing, migrates once, and prints a script that does the same", async () => {
    const [first, second] = [await newDatabase(), await newDatabase()]
    onTestFinished(() => Promise.all([first.drop(), second.drop()]))
    const on = ({ url }, ...args) => reprise([...args, "--database-url", url])
    const [list, check, printed] = await Promise.all([
      on(first, "list"),
      on(first, "migrate", "--check"),
      reprise(["migrate", "--print"]),
    ])
    expect([list.code, list.stderr, check.code]).toEqual([3, expect.stringContaining("no store in this database"), 78])
    expect((await on(first, "migrate")).stdout).toContain("Migrated")
    expect((await on(first, "migrate")).stdout).toContain("is current")

    const sql = (await import("postgres")).default(second.url, { max: 1, onnotice() {} })
    await sql.unsafe(printed.stdout).finally(() => sql.end())
    expect((await on(second, "migrate", "--check")).code).toBe(0)
  })

  test("a database's password appears in no output", async () => {
    const url = new URL(store.options.databaseUrl)
    Object.assign(url, { username: "nobody", password: "hunter2" })
    const broken = `postgres://nobody:hun/ter2 hunter2@${url.host}/none`
    const answers = await Promise.all([
      reprise(["list", "--database-url", url.href]),
      reprise(["migrate"], { env: { REPRISE_DATABASE_URL: url.href } }),
      reprise(["list", "--database-url", broken]),
      reprise(["list", `--databse-url=${broken}`]),
      reprise([url.href]),
      reprise(["list", "--data-dir", url.href]),
      reprise(["import", url.href], { env: store.env }),
      reprise(["export", url.href], { env: store.env }),
      reprise(["show", url.href], { env: store.env }),
      reprise(["list", `--databse-url=postgres://${url.host}/none?password=hunter2`]),
    ])
    expect(answers.map(({ code }) => code)).toEqual([69, 69, 2, 2, 2, 2, 2, 2, 3, 2])
    for (const { stdout, stderr } of answers) expect(stdout + stderr).not.toContain("ter2")
  })
})
