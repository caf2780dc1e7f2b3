// The inspector's page of mismatches. See support.mjs for what it runs on.
import assert from "node:assert/strict"
import { test } from "node:test"
import { engineIn, flush, go, open, picture, rowCount, shows, useInspector } from "./support.mjs"

useInspector()

void test("a mismatch is shown with what differed, as text and masked, to its own tenant alone", async () => {
  const engine = engineIn("shop")
  let live = { total: 100, note: "plain", password: "hunter2" }
  const reads = ["revenue", "refunds"].map((name) =>
    engine.tool({ name, kind: "read", reads: ["orderItems"] }, () => live),
  )
  const run = (mode) => engine.withTask("report", () => Promise.all(reads.map((read) => read("acme"))), { mode })
  await run("auto")
  live = { total: 999, note: "<img src=x>", password: "hunter3" }
  await run("audit")
  await flush()

  const page = await open(["mismatches", { namespace: "shop" }])
  await rowCount(page, 2)
  const text = await shows(page, "tbody tr", /result\.total\s+− 100\s+\+ 999/)
  assert.match(text, /<img src=x>[^]*orderItems/)
  assert.doesNotMatch(text, /hunter/)
  await picture(page, "mismatches")
  await page.getByLabel("Search mismatches").fill("refunds")
  await rowCount(page, 1)
  await page.getByRole("link", { name: "report" }).click()
  await shows(page, "main", /outdated by a mismatch/)
  await go(page, ["savings", { namespace: "shop" }])
  await shows(page, "main", /1 of 1/)

  const other = await open(["mismatches", {}], { secret: "acme-only" })
  await shows(other, "main", /No mismatch found/)
})
