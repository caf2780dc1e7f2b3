// `reprise/testing`.
import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { lookup, tool, withSession, withTask } from "reprise"
import { testEngine } from "reprise/testing"
import { beforeEach, expect, onTestFinished, test, vi } from "vitest"
import { reprise } from "../cli/support.ts"
import { describeStores, tempFolder } from "../support/stores.ts"
import { root, runScript, slow } from "../support/tools.ts"

let calls = 0
const rate = tool({ name: "rate", kind: "read", ttl: "1 hour" }, () => ++calls)
beforeEach(() => void (calls = 0))

function open(options) {
  const engine = testEngine(options)
  onTestFinished(() => engine.close())
  return engine
}

test("a module's tools use it without an await, and expire as its clock moves", async () => {
  const engine = open()
  expect([await rate(), await rate()]).toEqual([1, 1])
  await engine.advance("59 minutes")
  expect(await rate()).toBe(1)
  void engine.advance("2 minutes")
  expect(await rate()).toBe(2)
})

test("time moves inside a session, and inside a task without costing it its lease", async () => {
  const engine = await open()
  const twice = async () => [await rate(), await engine.advance("2 hours").then(rate)]
  expect(await withSession(twice)).toEqual([1, 2])
  const email = tool({ name: "email", kind: "write", once: "task", writes: [] }, () => "sent")
  expect(await withTask("key", () => twice().then(() => email()))).toBe("sent")
  expect(await lookup("key")).toBeDefined()
})

test("each starts empty and on its own clock, whatever the last one did", async () => {
  for (const expected of [1, 2]) {
    await using engine = await testEngine()
    expect(Math.abs(engine.now() - Date.now())).toBeLessThan(60_000)
    expect(await rate()).toBe(expected)
    await engine.advance("1 year")
    await engine.sql("create table t (n int); create schema s; create role r; set role r")
  }
})

test("they nest, may close in any order, and refuse work once closed", async () => {
  const [outer, middle] = [open(), open()]
  await outer.withTask("key", () => rate())
  const inner = open()
  await middle.close()
  expect(await lookup("key")).toBeUndefined()
  await inner.close()
  expect(await lookup("key")).toBeDefined()
  await expect(inner.lookup("key")).rejects.toThrow("is closed")
})

test("sql takes parameters and gives typed values", async () => {
  const rows = await open().sql("select $1::int as n, $2::jsonb as j, $3::timestamptz as t", [
    1,
    { a: [] },
    new Date(0),
  ])
  expect(rows).toEqual([{ n: 1, j: { a: [] }, t: new Date(0) }])
})

test("it works under fake timers", async () => {
  vi.useFakeTimers({ now: new Date("2030-01-01") })
  onTestFinished(() => void vi.useRealTimers())
  await using engine = await testEngine()
  await withTask("key", () => rate())
  await engine.advance("2 hours")
  expect(await withTask("key", () => rate())).toBe(2)
})

test("a fixture that is missing or damaged fails the test, and no tool runs live", async () => {
  expect(() => testEngine({ fixture: "nowhere.jsonl" })).toThrow("is not a file")
  const fixture = join(tempFolder(), "bad.jsonl")
  writeFileSync(fixture, "nonsense\n")
  await expect(async () => await testEngine({ fixture })).rejects.toMatchObject({ name: "InvalidInput" })
  open({ fixture })
  await expect(rate()).rejects.toMatchObject({ name: "InvalidInput" })
  expect(calls).toBe(0)
})

test(
  "the manual's sample passes under node:test, and an engine left open does not hold the process",
  slow,
  async () => {
    const [, sample] = readFileSync(join(root, "docs/testing.md"), "utf8").match(/```js\n([^]*?)```/)
    const stdout = await runScript(`${sample}\ntest("left open", () => testEngine().lookup("key"))`)
    expect(stdout).toMatch(/pass 2\b/)
  },
)

describeStores("a fixture", (store) => {
  test("made by `reprise export` replays offline, years later", async () => {
    const { namespace } = store
    const recorder = store.engine()
    await recorder.withTask("key", () => rate())
    await recorder.flush()
    const fixture = join(tempFolder(), "fixture.jsonl")
    expect((await reprise(["export", fixture, "--key", "key", "-n", namespace], { env: store.env })).code).toBe(0)

    const engine = await open({ mode: "offline", fixture, namespace })
    await engine.advance("3 years")
    expect(await withTask("key", () => rate())).toBe(1)
    await expect(withTask("other", () => rate())).rejects.toMatchObject({ name: "NotRecorded" })
    expect(calls).toBe(1)
  })
})
