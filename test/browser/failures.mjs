// What went wrong, and what an operator does about it, in the inspector. See support.mjs for what it runs on.
import assert from "node:assert/strict"
import { spawn } from "node:child_process"
import { once } from "node:events"
import { test } from "node:test"
import postgres from "postgres"
import { taskKeyFor } from "../../dist/index.js"
import {
  databaseUrl,
  engineIn,
  flush,
  go,
  isInView,
  open,
  PHONE,
  picture,
  rowCount,
  shows,
  useInspector,
} from "./support.mjs"

useInspector()

const button = (page, name) => page.getByRole("button", { name, exact: true })

void test("a failed run is found by its parts, and has its own page after a later run has succeeded", async () => {
  const { tool, withTask } = engineIn("failed")
  let isDown = true
  const orders = tool({ name: "orders", kind: "read" }, () => [{ id: 17 }])
  const rates = tool({ name: "rates", kind: "read" }, () => {
    if (isDown) throw new TypeError("fetch failed", { cause: new Error("GET https://fx.example/?token=hunter2") })
  })
  const report = (shop) =>
    withTask(taskKeyFor("revenue", shop, "2027-01-03"), () => orders(shop).then(() => rates("EUR")))
  for (const shop of ["acme", "globex"]) await report(shop).catch(() => {})
  const page = await open(["trajectories", { ns: "failed", search: "acme 2027-01-03" }])
  await shows(page, "main", /A run of revenue acme 2027-01-03 failed/)

  isDown = false
  await report("acme")
  await flush()
  await page.getByRole("link", { name: "See the failed runs" }).click()
  await shows(page, "tbody", /rates: failed with TypeError: fetch failed/)
  await rowCount(page, 1)
  await page.locator("tbody a").first().click()
  await shows(page, ".error", /Step 1 \(rates\) failed\.\s+TypeError: fetch failed\s+Caused by: .*token=\[redacted\]/)
  await page.getByText("orders", { exact: true }).click()
  await shows(page, "[aria-label=Steps]", /orders.*"id": 17.*rates.*failed.*"EUR"/s)
  await picture(page, "run")
  const phone = await open(await page.evaluate(() => location.href), PHONE)
  assert.ok(await phone.evaluate(() => document.documentElement.scrollWidth <= innerWidth))
  await picture(phone, "run-narrow")
})

void test("a run whose process was killed is listed", async () => {
  const job = `import { createEngine, taskKeyFor } from "${new URL("../../dist/index.js", import.meta.url).href}"
    await createEngine({ databaseUrl: "${databaseUrl}", namespace: "killed", lease: "200ms" })
      .withTask(taskKeyFor("revenue", "acme"), () => process.kill(process.pid, "SIGKILL"))`
  await once(spawn(process.execPath, ["--input-type=module", "-e", job]), "close")
  const page = await open(["runs", { ns: "killed" }])
  await button(page, "Refresh").click()
  await page.locator("tbody a").first().click()
  await shows(page, "main", /revenue acme.*process was killed/s)
})

void test("a caught failure shows its message, and an inner task leads to its recording", async () => {
  const { tool, withTask } = engineIn("caught")
  const flaky = tool({ name: "flaky", kind: "read" }, () => Promise.reject(new RangeError("too many requests")))
  await withTask("outer", async () => {
    await flaky().catch(() => {})
    await withTask(taskKeyFor("shop", "acme"), () => 1)
  })
  const page = await open(["trajectory", { of: "caught", key: "outer" }])
  await shows(page, "aside", /RangeError: too many requests/)
  await page.locator("#step-1").click()
  await page.locator("aside a").click()
  await shows(page, "h1", /shop acme/)
})

void test("a step that may use an outdated result reads the same on both tabs", async () => {
  const { tool, withTask, invalidate } = engineIn("follows")
  const orders = tool({ name: "orders", kind: "read", reads: ["orders"] }, () => 2)
  const email = tool({ name: "email", kind: "write", once: "task", writes: [], key: (text) => text }, () => {})
  await withTask("k", async () => email(`${await orders()} orders`))
  await invalidate("orders")
  const page = await open(["trajectory", { of: "follows", key: "k", tab: "next" }])
  await shows(page, "tbody", /email.*runs if step 0 \(orders\) changes its key/s)
  await page.getByRole("link", { name: "email" }).click()
  await shows(page, "aside", /email.*It runs if step 0 \(orders\) changes its key/s)
  await shows(page, "#step-1", /may run/)
})

function payments(namespace) {
  const { tool, withTask } = engineIn(namespace)
  const bank = { payments: 0 }
  const pay = tool({ name: "pay", kind: "write", once: ({ invoice }) => invoice, writes: ["paid"] }, () => {
    throw new Error(`timeout after payment ${++bank.payments}`)
  })
  const order = { note: "Thank you. ".repeat(900), invoice: "INV-17", cents: 4200 }
  const job = () => withTask("invoices", async () => (await pay(order)).id).catch((error) => error.name)
  return { bank, job }
}

void test("an outdated card cannot let a write run again", async () => {
  const { bank, job } = payments("outdated")
  await job()
  const [ann, bob] = [await open(["doubts", { ns: "outdated" }]), await open(["doubts", { ns: "outdated" }], PHONE)]
  await button(ann, "It did not").click()
  await button(ann, "Allow a retry").click()
  await shows(ann, "main", /No write is in doubt/)
  await job()

  await button(bob, "It did not").click()
  await shows(
    bob,
    "dialog",
    /pay again.*…","invoice":"INV-17","cents":4200\}\).*Business key\s+"INV-17".*Try 1.*"cents": 4200/s,
  )
  await button(bob, "Allow a retry").click()
  await shows(bob, "dialog [role=alert]", /another try/)
  assert.ok(await isInView(bob.locator("dialog [role=alert]")))
  await picture(bob, "dialog-narrow")
  await button(bob, "Cancel").click()
  await shows(bob, "main", /timeout after payment 2.*Try 2/s)
  assert.deepEqual([await job(), bank.payments], ["WriteInDoubt", 2])
})

void test("a write that was marked as done without the result that its job needs is corrected from the failed run", async () => {
  const { bank, job } = payments("corrected")
  await job()
  const page = await open(["doubts", { ns: "corrected" }])
  await button(page, "It took effect").click()
  await button(page, "Mark as done").click()
  await shows(page, "dialog [role=alert]", /Give the result/)
  await picture(page, "dialog")
  await page.getByLabel("The job does not use the result").check()
  await button(page, "Mark as done").click()
  await shows(page, "main", /No write is in doubt.*Resolved lately/s)
  assert.equal(await job(), "TypeError")

  await go(page, ["runs", { ns: "corrected" }])
  await page.locator("tbody a").first().click()
  await shows(page, "main", /TypeError.*marked as done.*None was given/s)
  await button(page, "Correct the result").click()
  await page.getByLabel("Result as JSON").fill('{ "id": "pay_1" }')
  await button(page, "Mark as done").click()
  await shows(page, ".doubt", /pay_1/)
  assert.deepEqual([await job(), bank.payments], ["pay_1", 1])
  await go(page, ["invalidations", { ns: "corrected" }])
  await rowCount(page, 2)
  await shows(page, "tbody", /^the resolution of pay/)
})

void test("a watched update shows its own time and key space, and none of it reaches another tenant", async (t) => {
  const sql = postgres(databaseUrl, { max: 1, onnotice() {} })
  t.after(() => sql.end())
  await sql`create table orders as select * from (values ('acme', 1, 0), ('acme', 2, 0), ('globex', 17, 0)) o (shop, id, cents)`
  await sql`select reprise.watch('orders', 'orders/{shop}/{id}')`
  const { tool, withTask } = engineIn("acme")
  const read = tool({ name: "read", kind: "read", reads: (space) => [space] }, () => 1)
  const job = () =>
    withTask("k", () => Promise.all(["orders/acme/1", "orders/acme/2", "orders"].map((space) => read(space))))
  await job()
  for (const id of [1, 2, 17]) await sql`update orders set cents = 1 where id = ${id} and pg_sleep(0.02)::text = ''`

  const page = await open(["trajectory", { of: "acme", key: "k", tab: "next" }], { secret: "acme-only" })
  const texts = [await shows(page, "tbody", /\(orders\/acme\/1\).*\(orders\/acme\/2\).*\(orders\)/s)]
  const times = await page.locator("tbody time").evaluateAll((all) => all.map((time) => time.dateTime))
  assert.deepEqual(
    [...new Set(times)].sort((a, b) => a.localeCompare(b)),
    times,
  )
  await job()
  await flush()
  for (const view of [["runs"], ["invalidations"], ["trajectory", { of: "acme", key: "k", step: 2 }]]) {
    await go(page, view)
    texts.push(await shows(page, "main", /table orders/))
  }
  assert.doesNotMatch(texts.join(), /globex/)
  await go(page, ["invalidations", { search: "globex" }])
  await shows(page, "main", /No invalidation matches/)
  await shows(await open(["invalidations", { search: "globex" }]), "tbody", /orders\/globex\/17/)
})
