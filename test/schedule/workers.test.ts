// Schedules across real processes and connections, on the real clock.
import { writeFileSync } from "node:fs"
import { schedule } from "reprise/schedule"
import { expect, onTestFinished, test } from "vitest"
import { freePort } from "../support/cluster.ts"
import { linesOf, project, reprise } from "../support/jobs.ts"
import { startProxy } from "../support/proxy.ts"
import { describePostgres, describeStores } from "../support/stores.ts"
import { latch, slow, startScript, until } from "../support/tools.ts"

/** Logs its start and its one email, and in a first attempt then waits for the file "go". */
const JOB = `import { appendFileSync, existsSync } from "node:fs"
  import { setTimeout as sleep } from "node:timers/promises"
  import { tool, withTask } from "reprise"
  const log = (text: string) => appendFileSync(new URL("log", import.meta.url), text + "\\n")
  const email = tool({ name: "email", kind: "write", once: "task" }, () => log("email"))
  export default ({ date, attempt }) => withTask(date, async () => {
    log("attempt " + attempt)
    await email()
    console.log("emailed")
    while (attempt === 1 && !existsSync(new URL("go", import.meta.url))) await sleep(10)
  })`

const slotsIn = (store) =>
  store.sql("select * from reprise.slots where namespace = $1 order by scheduled_at", [store.namespace])

/** Leaves a yearly schedule with its last slot overdue, as a scheduler that stopped before it would have. */
const YEARLY = "0 0 1 1 *"
const leaveOverdue = (store) =>
  store.sql("select reprise._plan_slots($1)", [
    JSON.stringify({
      namespace: store.namespace,
      schedule: "job",
      cron: YEARLY,
      timezone: "UTC",
      slots: [{ at: Date.UTC(new Date().getUTCFullYear(), 0), date: `${new Date().getUTCFullYear()}-01-01` }],
    }),
  ])

describeStores("workers", (store) => {
  test("three processes run each slot once, and exit by themselves once stopped", slow, async () => {
    const source = `import { createEngine } from "reprise"
      import { schedule } from "reprise/schedule"
      const engine = createEngine({ namespace: "${store.namespace}" })
      const worker = schedule({ name: "tick", cron: "* * * * * *", catchUp: "all", engine }, ({ at }) => console.log(+at))
      process.once("SIGTERM", () => worker.stop())
      await worker.ready
      console.log("ready")`
    const workers = [1, 2, 3].map(() => startScript(source, store.env))
    for (const worker of workers) while ((await worker.nextLine()) !== "ready");
    const done = async () =>
      (await slotsIn(store)).filter(({ status }) => status === "done").map((s) => +s.scheduled_at)
    const before = (await done()).length
    await until(async () => (await done()).length >= before + 2)
    for (const { child } of workers) child.kill("SIGTERM")
    const ends = await Promise.all(workers.map(({ exited }) => exited))
    expect(ends.map(({ code }) => code)).toEqual([0, 0, 0])
    const ran = ends.flatMap(({ stdout }) => stdout.match(/\d+/g) ?? []).map(Number)
    expect(ran.sort((a, b) => a - b)).toEqual(await done())
    expect(ran.at(-1) - ran[0]).toBe((ran.length - 1) * 1000)
  })
})

describePostgres("workers", (store) => {
  const start = (path, ...args) =>
    reprise(["schedule", YEARLY, path("job.ts"), "--name", "job", "-n", store.namespace, ...args], store.env)
  const status = async () => (await slotsIn(store))[0]?.status
  const library = (options, job) => {
    const worker = schedule({ name: "job", cron: YEARLY, engine: store.engine(), lease: "600 ms", ...options }, job)
    onTestFinished(() => worker.stop({ grace: 0 }))
    return worker
  }

  test("a worker killed mid-slot is replaced, its job ends, and the email is not repeated", slow, async () => {
    const path = project({ "job.ts": JOB })
    await leaveOverdue(store)
    const first = start(path, "--lease", "2s")
    await first.says("emailed")
    const second = start(path, "--lease", "2s")
    await second.says("Next slot")
    expect(linesOf(path("log"))).toEqual(["attempt 1", "email"])
    first.child.kill("SIGKILL")
    expect((await first.exited).stdout).toContain("its scheduler is gone")
    await second.says("attempt 2: done")
    expect(linesOf(path("log"))).toEqual(["attempt 1", "email", "attempt 2"])
    expect(await slotsIn(store)).toMatchObject([{ status: "done", attempts: 2 }, { status: "upcoming" }])
  })

  test("SIGTERM waits for the running job", async () => {
    const path = project({ "job.ts": JOB })
    await leaveOverdue(store)
    const worker = start(path)
    await worker.says("emailed")
    worker.child.kill("SIGTERM")
    await worker.says("Stopping")
    expect(await status()).toBe("running")
    writeFileSync(path("go"), "")
    expect((await worker.exited).code).toBe(0)
    expect(await status()).toBe("done")
  })

  test("past the grace, the job is ended and its slot handed back", slow, async () => {
    const path = project({ "job.ts": JOB })
    await leaveOverdue(store)
    const worker = start(path, "--grace", "50ms")
    await worker.says("emailed")
    worker.child.kill("SIGTERM")
    expect((await worker.exited).code).toBe(0)
    expect((await slotsIn(store))[0]).toMatchObject({ status: "overdue", attempts: 0 })
  })

  test.for([
    ["its process is starting", "SIGINT", (path) => ({ NODE_OPTIONS: `--require ${path("hold.cjs")}` })],
    ["it waits for a program", "SIGTERM", () => ({})],
  ])("a signal to the whole group while %s costs a job no attempt", slow, async ([, signal, envOf]) => {
    const path = project({
      "hold.cjs": `if (process.send) { console.log("held"); Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 30_000) }`,
      "job.ts": `import { execSync } from "node:child_process"
        execSync("echo held; exec sleep 30", { stdio: "inherit" })`,
    })
    await leaveOverdue(store)
    const args = ["schedule", YEARLY, path("job.ts"), "--name", "job", "-n", store.namespace, "--retries", "0"]
    const worker = reprise(args, { ...store.env, ...envOf(path) })
    await worker.says("held")
    process.kill(-Number(worker.child.pid), signal)
    expect((await worker.exited).code).toBe(0)
    expect((await slotsIn(store))[0]).toMatchObject({ status: "overdue", attempts: 0 })
  })

  test("a slot that loses its worker on the last attempt has failed", slow, async () => {
    await leaveOverdue(store)
    const source = `import { createEngine } from "reprise"
      import { schedule } from "reprise/schedule"
      const engine = createEngine({ namespace: "${store.namespace}" })
      schedule({ name: "job", cron: "${YEARLY}", lease: "300 ms", engine }, () => process.exit(1))`
    await startScript(source, store.env).exited
    await until(async () => (await status()) === "interrupted")
    const events = []
    library({ retries: 0, onEvent: ({ type }) => events.push(type) }, () => {})
    await until(() => events.length > 0)
    expect([events, await status()]).toEqual([["failed"], "failed"])
  })

  test("a worker that was cut off is aborted, and cannot undo its successor's result", async () => {
    const proxy = await startProxy(store.options.databaseUrl)
    onTestFinished(() => proxy.close())
    await leaveOverdue(store)
    const [started, interrupted] = [latch(), latch()]
    const onEvent = ({ type }) => type === "interrupted" && interrupted.open()
    library({ engine: store.engine({ databaseUrl: proxy.url }), onEvent }, ({ signal }) => {
      started.open()
      return new Promise((_, reject) => (signal.onabort = () => reject(signal.reason)))
    })
    await started.opened
    proxy.state = "refusing"
    proxy.cut()
    library({}, () => {})
    await until(async () => (await status()) === "done")
    proxy.state = "up"
    await interrupted.opened
    expect((await slotsIn(store))[0]).toMatchObject({ status: "done", attempts: 2, error: null })
  })

  test("a worker outlasts an outage at its start, and says so once", async () => {
    const proxy = await startProxy(store.options.databaseUrl)
    onTestFinished(() => proxy.close())
    await leaveOverdue(store)
    proxy.state = "refusing"
    const events = []
    const engine = store.engine({ databaseUrl: proxy.url })
    const worker = library({ engine, onEvent: ({ type }) => events.push(type) }, () => {})
    await expect(worker.ready).rejects.toMatchObject({ name: "StoreUnavailable" })
    proxy.state = "up"
    await until(() => events.includes("done"))
    expect(events).toEqual(["unavailable", "started", "done"])
  })

  test("a backfill that is stopped hands its slot back, and exits as the signal says", slow, async () => {
    const backfill = start(project({ "job.ts": JOB }), "--from", "2020-01-01")
    await backfill.says("emailed")
    backfill.child.kill("SIGINT")
    expect((await backfill.exited).code).toBe(130)
    expect(await slotsIn(store)).toMatchObject([{ status: "overdue", attempts: 0 }])
  })

  test("a backfill runs top-level code afresh for each date, and fails if a slot did", async () => {
    const path = project({
      "package.json": `{ "name": "shop" }`,
      "jobs/index.js": `const { date } = require("reprise/schedule").currentSlot()
        if (date === "2020-01-01") throw new Error("no data for " + process.argv[2])`,
    })
    const range = ["--from", "2020-01-01", "--to", "2020-01-02", "--timezone", "Asia/Tokyo", "--retries", "0"]
    const args = ["schedule", "@daily", path("jobs/index.js"), ...range, "-n", store.namespace, "--", "acme"]
    const { code, stdout } = await reprise(args, store.env).exited
    expect(code).toBe(1)
    expect(stdout).toContain("Backfill: 1 done, 0 done before, 1 failed")
    expect(await slotsIn(store)).toMatchObject([
      { schedule: "shop/jobs/index acme", local_date: "2020-01-01", status: "failed", error: "no data for acme" },
      { scheduled_at: new Date("2020-01-01T15:00Z"), status: "done" },
    ])
  })
})

test("reprise schedule previews without a store, and does not start without one", async () => {
  const path = project({ "job.ts": "" })
  const env = { DATABASE_URL: `postgres://me@127.0.0.1:${await freePort()}/none` }
  const args = ["schedule", "30 2 * * *", path("job.ts"), "--timezone", "America/New_York"]
  const preview = await reprise([...args, "--dry-run", "--from", "2027-03-14"], env).exited
  expect(preview.stdout).toMatch(/2027-03-14T07:00:00Z +2027-03-14 +03:00:00/)
  expect((await reprise(args, env).exited).code).toBe(69)
})
