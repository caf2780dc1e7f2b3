// Schedules on a clock that the test moves.
import { taskKeyFor, tool, withTask } from "reprise"
import { backfill, currentSlot, schedule } from "reprise/schedule"
import { testEngine } from "reprise/testing"
import { describe, expect, onTestFinished, test } from "vitest"
import { latch } from "../support/tools.ts"

async function at(now) {
  const warnings = []
  const engine = await testEngine({ now, onWarning: (message) => warnings.push(message) })
  onTestFinished(() => engine.close())
  const ran = []
  const job = (slot) => void ran.push(`${slot.date} ${slot.at.toISOString().slice(11, 16)}`)
  const rows = () => engine.sql("select * from reprise.slots order by scheduled_at")
  const statuses = async () => (await rows()).map(({ status }) => status)
  return { engine, ran, job, rows, statuses, warnings }
}

const daily = { name: "daily", cron: "0 7 * * *" }
const newYork = { name: "nightly", timezone: "America/New_York" }

describe("time zones", () => {
  test("a time that the clocks skip runs once that day, as they change", async () => {
    const { engine, ran, job } = await at("2027-03-13T00:00Z")
    for (const _ of [1, 2]) schedule({ ...newYork, cron: "30 2 * * *" }, job)
    await engine.advance("3 days")
    expect(ran).toEqual(["2027-03-13 07:30", "2027-03-14 07:00", "2027-03-15 06:30"])
  })

  test("a time that the clocks repeat runs once, also for a worker that starts in between", async () => {
    const { engine, ran, job } = await at("2027-11-06T00:00Z")
    schedule({ ...newYork, cron: "30 1 * * *" }, job)
    await engine.advance("30 hours 10 minutes")
    schedule({ ...newYork, cron: "30 1 * * *" }, job)
    await engine.advance("2 days")
    expect(ran).toEqual(["2027-11-06 05:30", "2027-11-07 05:30", "2027-11-08 06:30"])
  })

  test.each([
    ["30 2,14 * * *", "2027-03-14", ["07:00", "18:30"]],
    ["30 1,13 * * *", "2027-11-07", ["05:30", "18:30"]],
    ["0 1-2 * * *", "2027-11-07", ["05:00", "07:00"]],
  ])("each fixed time of %s runs once on %s", async (cron, from, times) => {
    const { ran, job } = await at("2027-11-09T00:00Z")
    await backfill({ ...newYork, cron, from }, job)
    expect(ran).toEqual(times.map((time) => `${from} ${time}`))
  })

  test("an hourly schedule runs in all 25 hours of that day", async () => {
    const { ran, job } = await at("2027-11-09T00:00Z")
    await backfill({ ...newYork, cron: "@hourly", from: "2027-11-07" }, job)
    expect(new Set(ran).size).toBe(24)
    expect(ran).toHaveLength(25)
  })

  test("18:00 and 09:00 the next day in Los Angeles are one UTC date and two keys", async () => {
    const { engine } = await at("2027-01-04T12:00-08:00")
    const runs = []
    schedule({ name: "la", cron: "0 9,18 * * *", timezone: "America/Los_Angeles" }, ({ at, date }) =>
      withTask(taskKeyFor("report", date), (task) =>
        task.step("run", () => void runs.push([at.toISOString().slice(0, 10), date])),
      ),
    )
    await engine.advance("22 hours")
    expect(runs).toEqual([
      ["2027-01-05", "2027-01-04"],
      ["2027-01-05", "2027-01-05"],
    ])
    expect(await engine.sql("select distinct task_key from reprise.trajectories")).toHaveLength(2)
  })
})

test.each([0, 1])("when worker %i of two stops just before a slot, the other runs it", async (which) => {
  const { engine, ran, job } = await at("2027-01-04T06:00Z")
  const workers = [schedule(daily, job), schedule(daily, job)]
  await engine.advance("59 minutes 55 seconds")
  await workers[which].stop()
  await engine.advance("1 hour")
  expect(ran).toEqual(["2027-01-04 07:00"])
})

describe("a retired schedule", () => {
  async function retired() {
    const world = await at("2027-01-04T06:00Z")
    const worker = schedule(daily, world.job)
    await world.engine.advance("2 hours")
    expect(await world.engine.sql("select reprise.retire('daily')")).toEqual([{ retire: 1 }])
    return { ...world, worker }
  }

  test("is never overdue, and has nothing to catch up on when it starts again", async () => {
    const { engine, worker, statuses, ran, job } = await retired()
    await worker.stop()
    await engine.advance("3 days")
    expect(await statuses()).toEqual(["done", "retired"])
    schedule({ ...daily, catchUp: "all" }, job)
    await engine.advance("1 day")
    expect(ran).toEqual(["2027-01-04 07:00", "2027-01-08 07:00"])
  })

  test.each([false, true])("loses no slot to a worker that goes on (restarted: %s)", async (isRestarted) => {
    const { engine, worker, statuses, job } = await retired()
    if (isRestarted) await worker.stop().then(() => schedule(daily, job).ready)
    await engine.advance("1 day")
    expect(await statuses()).toEqual(["done", "done", "upcoming"])
  })

  test("must exist", async () => {
    const { engine } = await retired()
    await expect(engine.sql("select reprise.retire('dayly')")).rejects.toThrow(/no schedule "dayly"/)
  })
})

describe("after downtime", () => {
  async function downFor(duration, options) {
    const world = await at("2027-01-04T06:00Z")
    const first = schedule(daily, world.job)
    expect(await first.ready).toEqual(new Date("2027-01-04T07:00Z"))
    await first.stop()
    await world.engine.advance(duration)
    expect(await world.statuses()).toEqual(["overdue"])
    schedule({ ...daily, ...options }, world.job)
    await world.engine.advance(0)
    return world
  }

  test.each([
    [undefined, ["missed", "missed", "done", "upcoming"], ["2027-01-06 07:00"]],
    ["all", ["done", "done", "done", "upcoming"], ["2027-01-04 07:00", "2027-01-05 07:00", "2027-01-06 07:00"]],
    ["none", ["missed", "missed", "missed", "upcoming"], []],
  ])("catchUp %s", async (catchUp, expected, runs) => {
    const { statuses, ran, warnings } = await downFor("2 days 3 hours", { catchUp })
    expect(await statuses()).toEqual(expected)
    expect(ran).toEqual(runs)
    expect(warnings.join()).toMatch(catchUp === "all" ? /^$/ : /missed \d slots, from 2027-01-04T07:00:00Z/)
  })

  test("none still runs a slot that is seconds late", async () => {
    expect((await downFor("1 hour 20 seconds", { catchUp: "none" })).ran).toHaveLength(1)
  })

  test("a gap of more than a page of slots is recorded whole", async () => {
    const { statuses, ran } = await downFor("1201 days 3 hours")
    expect((await statuses()).filter((status) => status === "missed")).toHaveLength(1201)
    expect(ran).toHaveLength(1)
  })

  test("a changed expression invents no past", async () => {
    const { statuses } = await downFor("3 days", { cron: "*/5 * * * *" })
    expect(await statuses()).toEqual(["done", "upcoming"])
  })

  test("a backfill runs the missed slots, and those that are done only when told", async () => {
    const { ran, job, statuses } = await downFor("2 days 3 hours")
    const range = { ...daily, from: "2027-01-03", to: "2027-01-09" }
    expect((await backfill(range, job)).map(({ status }) => status)).toEqual(["done", "done", "done", "skipped"])
    expect(ran.map((run) => run.slice(8, 10))).toEqual(["06", "03", "04", "05"])
    await backfill({ ...range, again: true }, job)
    expect(ran).toHaveLength(8)
    expect(await statuses()).toEqual(["done", "done", "done", "done", "upcoming"])
  })
})

test("a new expression replaces the slot that was to come", async () => {
  const { engine, job, ran } = await at("2027-01-04T06:00Z")
  const old = schedule(daily, job)
  await old.ready
  await old.stop()
  schedule({ ...daily, cron: "0 8 * * *" }, job)
  await engine.advance("3 hours")
  expect(ran).toEqual(["2027-01-04 08:00"])
})

test("retries back off, keep the slot's date past midnight, and repeat no email", async () => {
  const { engine, rows } = await at("2027-01-04T23:00Z")
  let emails = 0
  const email = tool({ name: "email", kind: "write", once: "task" }, () => ++emails)
  const tries = []
  schedule({ name: "late", cron: "59 23 * * *", retries: 2, retryDelay: "10 minutes" }, async ({ attempt }) => {
    tries.push(`${currentSlot().date} ${attempt} ${engine.now().toISOString().slice(11, 16)}`)
    await withTask(currentSlot().date, async () => {
      await email()
      throw new Error("no luck at https://user:hunter2@api.example/\0")
    })
  })
  await engine.advance("1 hour")
  expect((await rows())[0].status).toBe("retrying")
  await engine.advance("5 hours")
  expect(tries).toEqual(["2027-01-04 1 23:59", "2027-01-04 2 00:09", "2027-01-04 3 00:29"])
  expect(emails).toBe(1)
  const [{ status, attempts, error }] = await rows()
  expect({ status, attempts }).toEqual({ status: "failed", attempts: 3 })
  expect(error).toContain("user:[redacted]@")
})

test("a backfill goes on past a failure, and takes the failed slot again next time", async () => {
  const { job, ran } = await at("2027-01-09T00:00Z")
  const range = { ...daily, from: "2027-01-01", to: "2027-01-02", retries: 1, retryDelay: 0 }
  const results = await backfill(range, ({ date }) => date === "2027-01-01" && Promise.reject(new Error("no")))
  expect(results).toMatchObject([{ status: "failed", error: "no" }, { status: "done" }])
  await backfill(range, job)
  expect(ran).toEqual(["2027-01-01 07:00"])
})

const untilAborted = ({ signal }) => new Promise((_, reject) => (signal.onabort = () => reject(signal.reason)))

test("a timeout aborts the job and counts as a failure", async () => {
  const { engine, rows } = await at("2027-01-04T06:00Z")
  schedule({ ...daily, timeout: "20 ms", retries: 0 }, untilAborted)
  await engine.advance("2 hours")
  expect((await rows())[0]).toMatchObject({ status: "failed", error: "The job took more than 20 ms." })
})

test("a stop past its grace hands the slot back, at no cost in retries", async () => {
  const { engine, job, ran, rows } = await at("2027-01-04T06:00Z")
  const started = latch()
  const worker = schedule({ ...daily, retries: 0 }, (slot) => (started.open(), untilAborted(slot)))
  const advancing = engine.advance("1 hour")
  await started.opened
  await worker.stop({ grace: "10 ms" })
  await advancing
  schedule({ ...daily, retries: 0, catchUp: "none" }, job)
  await engine.advance(0)
  expect(ran).toEqual(["2027-01-04 07:00"])
  expect((await rows())[0]).toMatchObject({ status: "done", attempts: 1, error: null })
})

test("a listener that throws stops nothing", async () => {
  const { engine, job, ran, warnings } = await at("2027-01-04T06:00Z")
  schedule({ ...daily, onEvent: () => Promise.reject(new Error("deaf")) }, job)
  await engine.advance("2 days")
  expect(ran).toHaveLength(2)
  expect(warnings[0]).toContain("deaf")
})

test("every column of the view has a comment", async () => {
  const { engine } = await at()
  const bare = "select attname from pg_attribute where attrelid = 'reprise.slots'::regclass"
  expect(await engine.sql(`${bare} and col_description(attrelid, attnum) is null`)).toEqual([])
})

test.each([
  [{ cron: "61 * * * *" }, /minute: 61/],
  [{ cron: "07:00" }, /not a cron expression/],
  [{ cron: "0 0 30 2 *" }, /no date matches/],
  [{ cron: "" }, /cron is ""/],
  [{ timezone: "Mars/Olympus" }, /timezone is "Mars\/Olympus"/],
  [{ timeZone: "UTC" }, /timeZone is not an option/],
  [{ retries: -1 }, /retries must/],
  [{ retryDelay: 30 }, /with its unit/],
  [{ catchUp: true }, /catchUp must be one of/],
  [{ name: "" }, /name of the schedule/],
])("%j is refused at once", (options, message) => {
  expect(() => schedule({ ...daily, ...options }, () => {})).toThrow(message)
})

test.each([
  [{ from: "2027-02-30" }, /YYYY-MM-DD/],
  [{ from: "01/02/2027" }, /YYYY-MM-DD/],
  [{ from: "2027-01-02", to: "2027-01-01" }, /before/],
])("a backfill of %j is refused", async (range, message) => {
  await expect(backfill({ ...daily, ...range }, () => {})).rejects.toThrow(message)
})

test("a backfill without writes sends nothing, and leaves the slots and their writes for later", async () => {
  const { engine } = await at("2027-01-10T00:00Z")
  const sent = []
  const email = tool({ name: "email", kind: "write", writes: [], once: "task" }, (date) => sent.push(date))
  const seen = []
  const job = async (slot) => {
    seen.push(slot.backfill)
    await withTask(taskKeyFor("report", slot.date), (task) => (task.cached ? task.replay() : email(slot.date)))
  }
  const range = { ...daily, from: "2027-01-01", to: "2027-01-02" }
  const [held] = await Promise.all([backfill({ ...range, writes: false }, job), withTask("beside", () => email("now"))])
  expect([held.map(({ status }) => status), sent]).toEqual([["done", "done"], ["now"]])
  await backfill(range, job)
  schedule(daily, job)
  await engine.advance("8 hours")
  expect(sent).toEqual(["now", "2027-01-01", "2027-01-02", "2027-01-10"])
  expect(seen).toEqual([true, true, true, true, false])
})

test("a job that fails outside a task is in the run log, and one that fails inside is there once", async () => {
  const { engine } = await at("2027-01-10T00:00Z")
  const fail = () => Promise.reject(new Error("no tenants"))
  await backfill({ ...daily, retries: 0, from: "2027-01-01", to: "2027-01-02" }, ({ date }) =>
    date === "2027-01-01" ? fail() : withTask("inside", fail),
  )
  expect(await engine.sql("select key_parts, error from reprise.runs order by job")).toEqual([
    { key_parts: ["daily", "2027-01-01"], error: "Error: no tenants" },
    { key_parts: ["inside"], error: "Error: no tenants" },
  ])
})
