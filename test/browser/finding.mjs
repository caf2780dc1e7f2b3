// Finding a task, a step, a result and a difference in the inspector. See support.mjs for what it runs on.
import assert from "node:assert/strict"
import { test } from "node:test"
import { setTimeout as sleep } from "node:timers/promises"
import { taskKeyFor } from "../../dist/index.js"
import { downloaded, engineIn, flush, go, isInView, open, PHONE, rowCount, shows, useInspector } from "./support.mjs"

useInspector()

const task = (namespace, key, params) => ["trajectory", { of: namespace, key, ...params }]

/** A read of `data[name]`, and a way to change that. */
function table(engine, data) {
  const get = engine.tool({ name: "get", kind: "read", reads: (name) => [name] }, async (name) => data[name])
  const set = (name, value) => {
    data[name] = value
    return engine.invalidate(name)
  }
  return { get, set }
}

void test("a result of any size is read and downloaded whole, with its secrets masked", async () => {
  const engine = engineIn("large")
  const text = `${"x".repeat(2_000_000)} the end`
  const { get, set } = table(engine, { big: { password: "hunter2", text }, long: `${"y".repeat(150_000)} the end` })
  const run = () => engine.withTask("k", async () => [await get("big"), await get("long")].length)
  await run()
  const page = await open(task("large", "k"))
  await page.getByRole("button", { name: "Download" }).click()
  assert.deepEqual(await downloaded(page), { password: "[redacted]", text })

  await page.locator("#step-1").click()
  await page.getByRole("button", { name: "Show all" }).click()
  await page.getByRole("button", { name: "Show more" }).click()
  await shows(page, "aside", /y the end/)

  await set("long", "other")
  await run()
  await page.getByRole("button", { name: "Download" }).click()
  await shows(page, "aside [role=alert]", /recorded again/)
})

void test("steps are numbered, filtered and sorted, and an address opens the same one or says why not", async () => {
  const engine = engineIn("steps")
  const item = engine.tool({ name: "item", kind: "pure" }, (n) => (n === 40 ? sleep(900, n) : n))
  const run = (first) =>
    engine.withTask("k", async () => {
      await item(first)
      await Promise.all(Array.from({ length: 699 }, (_, n) => n + 1).map((n) => n !== 40 && item(n)))
      await item(40)
    })
  await run(0)
  const page = await open(task("steps", "k"))
  await page.getByLabel("Order of the steps").selectOption("time")
  await shows(page, "[role=option].step", /^699\s+item\s*40\b/)
  await page.getByLabel("Order of the steps").selectOption("")
  await page.getByLabel("Filter steps").fill("ITEM 651 ")
  await shows(page, "[role=listbox]", /^650\s+item\s*651\s+live\s+[\d.]+ m?s$/)
  await page.getByLabel("Filter steps").fill("")
  await page.getByRole("button", { name: "Later" }).click()
  await page.locator("#step-650").click()

  const shared = await page.evaluate(() => location.href)
  for (const options of [{}, PHONE]) {
    const other = await open(shared, options)
    await shows(other, "aside", /step 650/)
    assert.ok(await isInView(other.locator("#step-650")))
  }
  await run(-1)
  await shows(await open(shared), "[role=status]", /step 650 of an earlier recording/)
})

void test("Back returns to the same place in a long list", async () => {
  const engine = engineIn("many")
  await Promise.all(Array.from({ length: 120 }, (_, n) => engine.withTask(`task-${n}`, () => {})))
  const page = await open(["trajectories", { ns: "many" }])
  await page.getByRole("button", { name: "Show more" }).click()
  await rowCount(page, 100)
  const link = page.locator("tbody tr a").nth(80)
  const name = await link.innerText()
  await link.click()
  await shows(page, "h1", new RegExp(name))
  await page.evaluate(() => history.back())
  await rowCount(page, 100)
  assert.ok(await isInView(link))
})

void test("recordings, runs and invalidations are searched by words, whatever space is around them", async () => {
  const engine = engineIn("search")
  for (const key of ["orders-acme", "orders-globex"]) await engine.withTask(key, () => {})
  for (const space of ["orders/acme/1", "orders/globex/2"]) await engine.invalidate(space)
  await flush()
  const page = await open(["runs", { ns: "search", search: " acme " }])
  await rowCount(page, 1)
  for (const view of ["trajectories", "runs", "invalidations"]) {
    await go(page, [view, { ns: "search" }])
    await rowCount(page, 2)
    await page.keyboard.press("/")
    await page.keyboard.type("GLOB orders ")
    await rowCount(page, 1)
    await page.reload()
    await rowCount(page, 1)
    await shows(page, "tbody", /globex/)
  }
})

void test("the diff shows where a long text, a list, a type and an inner task changed, and counts the rest", async () => {
  const engine = engineIn("diff")
  const rows = Array.from({ length: 80 }, (_, id) => ({ id }))
  const prose = (word) => `${"Lorem ipsum. ".repeat(400)}The total is ${word}.`
  const { get, set } = table(engine, { text: prose("12"), rows, id: 7n, all: rows, inner: 1 })
  const run = () =>
    engine.withTask("k", async () => {
      for (const name of ["text", "rows", "id", "all"]) await get(name)
      await engine.withTask("inside", () => get("inner").then(() => {}))
    })
  await run()
  const changed = {
    text: prose("13"),
    rows: [{ id: -1 }, ...rows],
    id: "7",
    all: rows.map(({ id }) => ({ id: id + 100 })),
    inner: 2,
  }
  for (const [name, value] of Object.entries(changed)) await set(name, value)
  await run()
  const page = await open(task("diff", "k", { tab: "diff" }))
  const cards = await page.locator(".change").allInnerTexts()
  assert.match(cards[0], /character 5215.*− "….*total is 12\.".*\+ "….*total is 13\."/s)
  assert.match(cards[1], /result\[0\]\s+\+ \{"id":-1\}$/)
  assert.match(cards[2], /the type changed from bigint to string/)
  assert.match(cards[3], /And 30 more differences/)
  assert.match(cards[4], /step 0 \(get\) result\s+− 1\s+\+ 2/)
  await page.getByRole("link", { name: "Show more" }).click()
  await shows(page, "main", /result\[79\]\.id/)
})

void test("savings add up, keep small amounts, and say when tools are left out", async () => {
  const engine = engineIn("savings")
  const priced = engine.tool({ name: "priced", kind: "pure", cost: 0.0031 }, () => sleep(300, 1))
  const clock = engine.tool({ name: "clock", kind: "read", ttl: 0 }, () => 1)
  for (let n = 0; n < 5; n++) await Promise.all([priced(), clock()])
  const page = await open(["runs"])
  await flush()
  await go(page, ["savings", { ns: "savings" }])
  await shows(page, ".figures", /80%\s+4 of 5 look-ups, and 5 more calls that always run.*0\.0124/s)
  await shows(page, "table", /Hits.*Model tokens\s+Result tokens\s+priced\s+5\s+4\s+80%/s)
  assert.equal(await page.locator(".choices [aria-current]").first().innerText(), "All time")

  await Promise.all(Array.from({ length: 101 }, (_, n) => engine.tool({ name: `t${n}`, kind: "pure" }, () => n)()))
  await flush()
  await page.reload()
  await shows(page, "main", /top 100 of 103 tools/)
  await page.getByRole("link", { name: "Show all" }).click()
  await rowCount(page, 103)
})

void test("a namespace without a recording can be picked, and its rows are labelled", async () => {
  await engineIn("only-writes").invalidate("prices/tea")
  const page = await open(["invalidations", { search: "prices/tea" }], PHONE)
  await shows(page, "tbody", /only-writes/)
  await page.getByLabel("Namespace").selectOption("only-writes")
  await shows(page, "tbody", /^(?!.*only-writes).*prices\/tea/s)
})

void test("a token of one namespace can use the views after it opened an address of another", async () => {
  await engineIn("acme").withTask("ours", () => {})
  const page = await open(["trajectory", { ns: "diff", of: "diff", key: "k" }], { secret: "acme-only" })
  await shows(page, "[role=alert]", /limited to the namespace "acme"/)
  await page.getByRole("link", { name: "Trajectories" }).click()
  await shows(page, "tbody", /ours/)
  await go(page, ["trajectories", { ns: "diff" }])
  await shows(page, "tbody", /ours/)
})

void test("a job's plan is shown in words, with its names as text", async () => {
  const engine = engineIn("planned")
  const read = (name, answer) => engine.tool({ name, kind: "read", partition: "shared" }, answer)
  const shops = read("shops", (region) => [{ id: `${region}-1` }, { id: `${region}-2` }])
  const sales = read("sales", ({ shop }) => shop.length)
  for (const region of ["north", "south", "east", "west"]) {
    const body = async () => {
      for (const { id } of await shops(region)) await sales({ shop: id, note: "<b>all</b>" })
    }
    await engine.withTask(taskKeyFor("<i>report</i>", region), body, { plan: true })
  }
  const page = await open(["plans", { ns: "planned" }])
  await shows(page, "main h2", /^<i>report<\/i>$/)
  await shows(page, "tbody", /shop from each shops\[\]\.id, note is "<b>all<\/b>"\s+read ahead\s+active\s+4\s+2\s+2/)
  await page.getByLabel("Search jobs").fill("other")
  await shows(page, "main", /No plan matches/)
})
