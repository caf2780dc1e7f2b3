// Each view of the inspector, on a small shop's jobs. See support.mjs for what it runs on.
import assert from "node:assert/strict"
import { test } from "node:test"
import { MARKUP, reportKey, seed } from "./seed.mjs"
import { go, open, PHONE, picture, rowCount, shows, token, url, useInspector } from "./support.mjs"

const { BROWSER = "chromium" } = process.env

useInspector(seed)

const reportOf = (shop, params) => ["trajectory", { ns: "shop", of: "shop", key: reportKey(shop), ...params }]

void test("a wrong token is asked for again, and signing out forgets the right one", async () => {
  const page = await open(["trajectories"], { secret: "wrong" })
  assert.match(await page.getByRole("alert").innerText(), /does not know this token/)
  await page.getByLabel("Token").fill(token)
  await page.keyboard.press("Enter")
  await page.getByRole("button", { name: "Sign out" }).click()
  await page.reload()
  await page.getByLabel("Token").waitFor()
  const policy = (await fetch(url)).headers.get("content-security-policy")
  assert.match(policy, /default-src 'none'/)
  assert.doesNotMatch(policy, /unsafe|\*/)
})

void test("trajectories are searched by their parts, and filtered", async () => {
  const page = await open(["trajectories", { ns: "shop" }])
  await rowCount(page, 4)
  await page.keyboard.press("/")
  await page.keyboard.type("GLOB")
  await rowCount(page, 1)
  assert.match(await page.locator("tbody").innerText(), /globex.*stale/s)
  await page.getByRole("link", { name: "Fresh" }).click()
  await page.getByText("No trajectory matches").waitFor()
})

void test("the waterfall shows each step's source and time, and is read by keyboard", async () => {
  const page = await open(reportOf("acme"))
  const bars = await page.locator("[role=option].step").evaluateAll((rows) =>
    rows.map((row) => {
      const bar = row.querySelector(".bar:last-child")
      const { left, right } = bar.getBoundingClientRect()
      return {
        tool: row.querySelector("strong").innerText,
        source: row.dataset.tone,
        colour: getComputedStyle(bar).backgroundColor,
        left,
        right,
      }
    }),
  )
  const bar = (name) => bars.find(({ tool }) => tool === name)
  assert.deepEqual(
    ["stock_levels", "list_payouts"].map((name) => bar(name).source),
    ["replay", "live"],
  )
  assert.notEqual(bar("stock_levels").colour, bar("list_payouts").colour)
  assert.equal(bars[bars.indexOf(bar("list_orders")) + 1].tool, "fetch_order_page")
  assert.ok(bar("summarise").left >= bar("list_payouts").right - 1)

  const details = page.getByLabel("The picked step")
  assert.match(await details.innerText(), /list_orders.*outdated by refund \(orders\/acme\/1042\).*"refunded"/s)
  await page.getByRole("listbox").focus()
  for (const key of ["End", "ArrowUp"]) await page.keyboard.press(key)
  assert.match(await details.innerText(), /render_pdf/)
  await page.reload()
  assert.match(await details.innerText(), /render_pdf/)
})

void test("the next run, the diff and the savings are explained", async () => {
  const page = await open(reportOf("globex", { tab: "next" }))
  assert.match(
    await page.locator("tbody").innerText(),
    /stock_levels.*stock\/globex.*unless the cache.*summarise.*runs if step \d \(stock_levels\) changes/s,
  )
  await go(page, reportOf("acme", { tab: "diff" }))
  assert.match(await page.locator(".change").first().innerText(), /result\[1\]\.status.*− "paid".*\+ "refunded"/s)
  await go(page, ["savings", { ns: "shop" }])
  assert.match(await page.locator(".column").last().getAttribute("aria-label"), /[1-9]\d* hits, [1-9]\d* misses/)
  assert.ok((await page.locator(".column span").last().boundingBox()).height > 10)
  assert.match(await page.locator("tbody").innerText(), /summarise/)
})

void test("markup, quotes and escapes in stored data stay text", async () => {
  const ns = "<b>odd</b>"
  const page = await open(["trajectories", { ns }])
  await page.locator("a .key").click()
  await page.getByRole("listbox").waitFor()
  const tabs = ["", "next", "diff", "runs"].map((tab) => ["trajectory", { ns, of: ns, key: MARKUP, tab }])
  for (const view of [
    ...tabs,
    ...["trajectories", "runs", "doubts", "invalidations", "savings"].map((name) => [name, { ns }]),
  ]) {
    await go(page, view)
    const text = await page.locator("main").innerText()
    assert.match(text, /<img src=x|<i>echo<\/i>/, view[0])
    assert.doesNotMatch(text, /[\u001b\u202e]/)
    assert.equal(await page.locator("main :is(img, script, i)").count(), 0)
  }
})

const views = {
  trajectories: ["trajectories", { ns: "shop" }],
  steps: reportOf("acme"),
  next: reportOf("globex", { tab: "next" }),
  diff: reportOf("acme", { tab: "diff" }),
  runs: ["runs", { ns: "shop" }],
  doubts: ["doubts", { ns: "shop" }],
  invalidations: ["invalidations", {}],
  savings: ["savings", { ns: "shop", since: "24h" }],
}

void test("every view fits its window, light and dark, wide and narrow", async () => {
  const looks = {
    light: { deviceScaleFactor: 1.5 },
    // Firefox cannot be told to be dark.
    ...(BROWSER === "chromium" && { dark: { colorScheme: "dark" } }),
    narrow: PHONE,
  }
  const backgrounds = new Set()
  for (const [look, options] of Object.entries(looks)) {
    const page = await open(["runs"], options)
    backgrounds.add(await page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor))
    for (const [name, view] of Object.entries(views)) {
      await go(page, view)
      assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name}, ${look}`)
      await page.locator(".count").waitFor()
      await picture(page, `${name}-${look}`)
    }
  }
  assert.equal(backgrounds.size, looks.dark ? 2 : 1)
})

void test("a phone shows each run's exact time and whole reason", async () => {
  const page = await open(["runs", { ns: "shop", outcome: "partial" }], PHONE)
  await shows(page, "tbody", /outdated by refund \(orders\/acme\/1042\).*\d{4}-\d\d-\d\d \d\d:\d\d:\d\d \S+/s)
  const isCut = (cells) =>
    cells.some((cell) => cell.scrollWidth > cell.clientWidth + 1 || cell.getBoundingClientRect().right > innerWidth)
  assert.equal(await page.locator("td").evaluateAll(isCut), false)
})

void test("a write in doubt is resolved after a confirmation, but not with a read-only token", async () => {
  const viewer = await open(views.doubts, { secret: "viewer" })
  await viewer.getByText("may only read").waitFor()
  await viewer.locator(".doubt a").click()
  assert.doesNotMatch(await shows(viewer, "main", /is in doubt.*See it/s), /Resolve it/)
  const page = await open(views.doubts)
  await page.getByRole("button", { name: "It took effect" }).click()
  await page.getByLabel("Result as JSON").fill("{ oops")
  await page.getByRole("button", { name: "Mark as done" }).click()
  await page.getByRole("alert").waitFor()
  await page.getByLabel("Result as JSON").fill('{ "refund": "re_1" }')
  await page.getByRole("button", { name: "Mark as done" }).click()
  await page.getByText("No write is in doubt").waitFor()
  const receipts = await fetch(`${url}/v1/receipts?namespace=shop&key=refunds/initech`, {
    headers: { authorization: `Bearer ${token}` },
  })
  assert.deepEqual(
    (await receipts.json()).items.map(({ state, result }) => [state, result]),
    [["done", { refund: "re_1" }]],
  )
})
