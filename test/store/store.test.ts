import { execFileSync } from "node:child_process"
import { existsSync, mkdirSync, renameSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { createEngine } from "reprise"
import { describe, expect, onTestFinished, test, vi } from "vitest"
import { nodeFlags } from "../support/node.ts"
import {
  describeEmbedded,
  describeStores,
  newDatabase,
  newFolder,
  serverUrl,
  sqlOn,
  tempFolder,
} from "../support/stores.ts"
import { root, runScript, slow, startScript, world } from "../support/tools.ts"

const recorder = (name, tasks) => `
  import { tool, withTask } from "reprise"
  const echo = tool({ name: "echo", kind: "pure" }, (text) => text)
  for (let i = 0; i < ${tasks}; i++) {
    const task = await withTask("${name}-" + i, async (task) => (await echo("${name}" + i), task))
    if ((await task.ended).recorded) console.log(task.key)
  }`

async function keysIn(options) {
  await using engine = createEngine(options)
  return (await sqlOn(engine, "select task_key from reprise.trajectories")).map((row) => row.task_key)
}

test.skipIf(!serverUrl)("six processes start on an empty database", slow, async () => {
  const { url, drop } = await newDatabase()
  onTestFinished(drop)
  await Promise.all([1, 2, 3, 4, 5, 6].map((n) => runScript(recorder(`p${n}`, 2), { REPRISE_DATABASE_URL: url })))
  expect(await keysIn({ databaseUrl: url })).toHaveLength(12)
})

describeStores("the schema", (store) => {
  test("is refused when it is newer than this release", async () => {
    await store.sql("insert into reprise._migrations (version) values (999)")
    onTestFinished(() => store.sql("delete from reprise._migrations where version = 999"))
    await expect(store.engine().withTask("k", () => 1)).rejects.toMatchObject({ _tag: "SchemaMismatch", found: 999 })
  })

  test("shows trajectories and steps in its views", async () => {
    const engine = store.engine()
    const { get, set } = world(engine, { "a/1": { total: 7 } })
    await engine.withTask("report", async () => [await get("a/1"), await get("b")])
    await set("b", 1)
    const where = [store.namespace]
    expect(
      await store.sql(
        "select *, (expires_at - recorded_at)::text as ttl from reprise.trajectories where namespace = $1",
        where,
      ),
    ).toMatchObject([{ task_key: "report", status: "stale", step_count: 2, hits: 0, ttl: "12:00:00" }])
    expect(await store.sql("select * from reprise.steps where namespace = $1 order by position", where)).toMatchObject([
      {
        position: 0,
        tool: "get",
        kind: "read",
        args: ["a/1"],
        result: { total: 7 },
        reads: "{a/1}",
        writes: "{}",
        status: "fresh",
      },
      { position: 1, status: "stale" },
    ])
  })
})

describeEmbedded("the folder", () => {
  test("loses no acknowledged commit while its owners come, go and are killed", slow, async () => {
    const env = { REPRISE_DATA_DIR: newFolder() }
    const owner = startScript(recorder("owner", 1e6), env)
    await owner.nextLine()
    const others = [10, 25, 40].map((tasks) => startScript(recorder(`p${tasks}`, tasks), env))
    await others[2].nextLine()
    owner.child.kill("SIGKILL")
    const results = await Promise.all([owner, ...others].map(({ exited }) => exited))
    const acknowledged = results.flatMap(({ stdout }) => stdout.trim().split("\n"))
    expect(acknowledged.filter((key) => key.startsWith("p"))).toHaveLength(75)
    expect(await keysIn({ dataDir: env.REPRISE_DATA_DIR })).toEqual(expect.arrayContaining(acknowledged))
  })

  test("keeps a task's lease through the death of the owner", slow, async () => {
    const dataDir = newFolder()
    const script = `import { lookup } from "reprise"; console.log(await lookup("none")); process.stdin.resume()`
    const owner = startScript(script, { REPRISE_DATA_DIR: dataDir })
    await owner.nextLine()
    await using engine = createEngine({ dataDir, lease: "1 hour" })
    const task = await engine.withTask("k", async (task) => {
      owner.child.kill("SIGKILL")
      await owner.exited
      return task
    })
    expect((await task.ended).recorded).toBe(true)
  })

  test("serves a child that its owner is blocked on, at a path too long for a socket", async () => {
    const dataDir = join(tempFolder(), "x".repeat(120))
    renameSync(newFolder(), dataDir)
    await using engine = createEngine({ dataDir })
    await engine.lookup("none")
    const options = { cwd: root, env: { ...process.env, REPRISE_DATA_DIR: dataDir }, timeout: 30_000 }
    execFileSync(process.execPath, [...nodeFlags, "--input-type=module", "-e", recorder("child", 1)], options)
    expect((await engine.lookup("child-0")).steps).toHaveLength(1)
  })

  test(
    "survives a kill during its first start, and stays out of git without hiding the user's files",
    slow,
    async () => {
      const repository = tempFolder()
      const dataDir = join(repository, "data")
      mkdirSync(dataDir)
      writeFileSync(join(dataDir, "mine.txt"), "")
      const first = startScript(recorder("first", 1), { REPRISE_DATA_DIR: dataDir })
      await vi.waitUntil(() => existsSync(join(dataDir, "embedded/pglite-0.6.draft/base")), {
        timeout: 40_000,
        interval: 5,
      })
      first.child.kill("SIGKILL")
      expect(await runScript(recorder("second", 1), { REPRISE_DATA_DIR: dataDir })).toBe("second-0")
      const git = (...args) => execFileSync("git", args, { cwd: repository, encoding: "utf8", stdio: "pipe" })
      git("init")
      expect(git("status", "--porcelain", "-uall")).toBe("?? data/mine.txt\n")
    },
  )
})

describe("a store that cannot be meant", () => {
  test.each([
    [{ NODE_ENV: "production" }, "must be named under NODE_ENV=production"],
    [{ DATABASE_URL: "mysql://u:hush@127.0.0.1/d" }, "must start with postgres://"],
    [{ DATABASE_URL: "postgres://u:hush/1@127.0.0.1/d" }, "cannot be used"],
  ])("is refused: %j", async (env, message) => {
    const { stderr } = await startScript(recorder("k", 1), env).exited
    expect(stderr).toContain(message)
    expect(stderr).not.toContain("hush")
  })
})
