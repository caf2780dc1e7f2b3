// A new database in REPRISE_TEST_DATABASE_URL, `reprise serve` on it, and a browser: Chromium, or Firefox with
// BROWSER=firefox. REPRISE_CLI names another build of the command than dist/cli.js.
import assert from "node:assert/strict"
import { execFileSync, spawn } from "node:child_process"
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { after, afterEach, before } from "node:test"
import { fileURLToPath } from "node:url"
import { chromium, firefox } from "playwright-core"
import postgres from "postgres"
import { createEngine } from "../../dist/index.js"

const { REPRISE_TEST_DATABASE_URL, REPRISE_CLI, SCREENSHOTS, BROWSER = "chromium" } = process.env
const cli = REPRISE_CLI ?? fileURLToPath(new URL("../../dist/cli.js", import.meta.url))
const admin = postgres(REPRISE_TEST_DATABASE_URL, { max: 1, onnotice() {} })
const database = `reprise_browser_${randomUUID().slice(0, 8)}`
const downloadsPath = mkdtempSync(join(tmpdir(), "reprise-downloads-"))
const which = (program) => execFileSync("which", [program], { encoding: "utf8" }).trim()
const launchers = {
  chromium: () =>
    chromium.launch({
      downloadsPath,
      executablePath: which("chromium"),
      args: ["--disable-background-networking", "--disable-component-update", "--disable-quic"],
    }),
  // Playwright drives a stock Firefox through WebDriver BiDi. From 1.65 it sends a command that Firefox 153 lacks.
  firefox: () => firefox.launch({ downloadsPath, channel: "moz-firefox", executablePath: which("firefox-esr") }),
}

export const databaseUrl = Object.assign(new URL(REPRISE_TEST_DATABASE_URL), { pathname: database }).href
/** The server also knows "viewer", which may only read, and "acme-only", which is limited to the namespace acme. */
export const token = randomUUID()
export let url

const engines = []
const requested = []
const errors = []
let browser
let server

export function engineIn(namespace, options) {
  engines.push(createEngine({ databaseUrl, namespace, onWarning() {}, ...options }))
  return engines.at(-1)
}

export const flush = () => Promise.all(engines.map((engine) => engine.flush()))

export function useInspector(seed) {
  before(async () => {
    await admin.unsafe(`create database ${database}`)
    const REPRISE_TOKEN = `${token} viewer,read-only acme-only,namespace=acme`
    server = spawn(process.execPath, [cli, "serve", "--port", "0"], {
      env: { ...process.env, REPRISE_TOKEN, REPRISE_DATABASE_URL: databaseUrl },
      stdio: ["ignore", "pipe", "inherit"],
    })
    url = /http\S+/.exec(await once(server.stdout, "data"))[0]
    await Promise.all([launchers[BROWSER]().then((launched) => (browser = launched)), seed?.()])
    await flush()
  })
  afterEach(async () => {
    await Promise.all(browser.contexts().map((context) => context.close()))
    assert.deepEqual(errors.splice(0), [])
    const isOwn = (address) => address.replace(/^blob:/, "").startsWith(`${url}/`) && !address.includes(token)
    assert.deepEqual(
      requested.splice(0).filter((address) => !isOwn(address)),
      [],
    )
  })
  after(async () => {
    server?.kill()
    await Promise.all([browser?.close(), ...engines.map((engine) => engine.close())])
    await admin.unsafe(`drop database ${database} with (force)`)
    await admin.end()
    rmSync(downloadsPath, { recursive: true, force: true })
  })
}

export const PHONE = { viewport: { width: 375, height: 800 } }

const address = (view, params) => `${url}/#/${view}?${new URLSearchParams(params).toString()}`

/** A new tab, signed in, at a view and its parameters or at an address. */
export async function open(place, { secret = token, ...options } = {}) {
  const page = await browser.newPage({ viewport: { width: 1320, height: 790 }, ...options })
  page.setDefaultTimeout(20_000)
  page.on("request", (request) => requested.push(request.url()))
  page.on("pageerror", (error) => errors.push(error.message))
  page.on(
    "console",
    (message) => message.type() === "error" && !/status of 40\d/.test(message.text()) && errors.push(message.text()),
  )
  await page.goto(typeof place === "string" ? place : address(...place))
  await page.getByLabel("Token").fill(secret)
  await page.keyboard.press("Enter")
  await page.locator("header.top, [role=alert]").first().waitFor()
  return page
}

let visits = 0

export async function go(page, [view, params]) {
  await page.evaluate(
    (to) => {
      document.querySelector("main").remove()
      location.assign(to)
    },
    address(view, { ...params, visit: visits++ }),
  )
  await page.locator("main").waitFor()
}

/** The text of an element once it matches. If it never does, the assertion shows what it was. */
export async function shows(page, selector, pattern) {
  const matches = ([selector, source, flags]) =>
    new RegExp(source, flags).test(document.querySelector(selector)?.innerText ?? "")
  for (const end = Date.now() + 15_000; Date.now() < end; await page.waitForTimeout(30))
    if (await page.evaluate(matches, [selector, pattern.source, pattern.flags])) break
  const text = await page.locator(selector).first().innerText()
  assert.match(text, pattern)
  return text
}

export async function rowCount(page, count) {
  await page.locator("tbody tr").nth(count).waitFor({ state: "detached" })
  await page
    .locator("tbody tr")
    .nth(count - 1)
    .waitFor()
  assert.equal(await page.locator("tbody tr").count(), count)
}

export const isInView = (locator) =>
  locator.evaluate((element) => {
    const { left, top, height } = element.getBoundingClientRect()
    return element.contains(document.elementFromPoint(left + 5, top + height / 2))
  })

/** The JSON of the one file that was downloaded. It is read from the disk, since Firefox reports no event for it. */
export async function downloaded(page) {
  for (const end = Date.now() + 15_000; ; await page.waitForTimeout(50))
    try {
      return JSON.parse(readFileSync(join(downloadsPath, readdirSync(downloadsPath)[0]), "utf8"))
    } catch (error) {
      if (Date.now() > end) throw error
    }
}

/** Saves a picture, if SCREENSHOTS names a folder for it. In Firefox, Playwright would add a style that the page refuses. */
export const picture = (page, name) =>
  SCREENSHOTS && BROWSER === "chromium" && page.screenshot({ path: `${SCREENSHOTS}/${name}.png` })
