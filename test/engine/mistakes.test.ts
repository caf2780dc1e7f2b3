// What people get wrong, or bring from other libraries.
import { runInNewContext } from "node:vm"
import { Effect, Option, Schema } from "effect"
import * as Native from "reprise/effect"
import { expect, test } from "vitest"
import { decode, encode } from "../../src/values/codec.ts"
import { canonical } from "../../src/values/keys.ts"
import { readableJson } from "../../src/values/readable.ts"
import { describeStores } from "../support/stores.ts"

test("values of another realm are keyed and stored like our own, but not its subclasses", () => {
  const make = () => ({ list: [{}], at: new Date(0), map: new Map([[1, new Set([/a/])]]), bytes: new Uint8Array([7]) })
  const foreign = runInNewContext(`(${make.toString()})()`)
  expect(canonical(foreign, "")).toBe(canonical(make(), ""))
  expect(decode(encode(foreign).success)).toStrictEqual(make())
  for (const source of ["new (class Map extends globalThis.Map {})()", "Object.create({ constructor: Object })"])
    expect(encode(runInNewContext(source))._tag).toBe("Failure")
})

test("a secret in a list of header pairs is masked", () => {
  const headers = Object.entries({ Authorization: "hush", accept: "text/csv" })
  expect(JSON.parse(readableJson([{ headers }], { redact: [] }))[0].headers).toEqual([
    ["Authorization", "[redacted]"],
    ["accept", "text/csv"],
  ])
})

describeStores("mistakes", (store) => {
  test("a key that finds nothing does not make different calls one", async () => {
    const find = store.engine().tool({ name: "find", kind: "read", key: (query) => query?.id }, () => "found")
    await expect(find({ ID: 1 })).rejects.toThrow(`key of "find" is undefined`)
    expect(await find()).toBe("found")
  })

  test("a cacheIf that returns a promise lets nothing be reused", async () => {
    let calls = 0
    const read = store.engine().tool({ name: "r", kind: "read", cacheIf: () => Promise.resolve(false) }, () => ++calls)
    expect([await read(), await read()]).toEqual([1, 2])
  })

  test("an offline scope runs no tool, whatever mode a scope inside it names", async () => {
    const engine = store.engine()
    let calls = 0
    const send = engine.tool({ name: "send", kind: "write", once: false }, () => ++calls)
    const job = () => engine.withTask("inner", () => send(), { mode: "auto" })
    await expect(engine.withSession(job, { mode: "offline" })).rejects.toMatchObject({ _tag: "NotRecorded" })
    expect(calls).toBe(0)
  })

  test.each(["off", "refresh"])("a session in mode %s does not repeat its task's once write", async (mode) => {
    const engine = store.engine()
    const sent = []
    const send = engine.tool({ name: "send", kind: "write", once: "task" }, (text) => sent.push(text))
    const run = (end) =>
      engine.withTask("k", async (task) => {
        const text = await task.step("draft", () => Math.random())
        await engine.withSession(() => send(text), { mode })
        await engine.withSession(() => engine.withTask("inner", () => send([text])), { mode })
        return end()
      })
    await expect(run(() => Promise.reject(new Error("late")))).rejects.toThrow("late")
    await run(() => {})
    await run(() => {})
    expect(sent).toHaveLength(2)
  })

  test("a once write that calls itself fails at once", async () => {
    const send = store.engine().tool({ name: "send", kind: "write", once: () => 1 }, () => send())
    await expect(send()).rejects.toMatchObject({ _tag: "TaskReentered" })
  })

  test("a write of the other API's kind is refused or awaited, never taken as done", async () => {
    const engine = store.engine()
    const options = { kind: "write", once: false }
    await expect(engine.tool({ name: "lazy", ...options }, () => Effect.sync(() => 1))()).rejects.toThrow("was not run")
    expect(await engine.tool({ name: "data", ...options }, () => Option.some(1))()).toEqual(Option.some(1))
    const eager = Native.tool({ name: "eager", ...options }, () => Promise.reject("refused"))
    const failure = eager().pipe(Effect.flip, Effect.provide(Native.Reprise.layerFrom(engine)))
    expect(await Effect.runPromise(failure)).toBe("refused")
  })

  test("an Option is replayed through its JSON codec", async () => {
    let calls = 0
    const output = Schema.toCodecJson(Schema.Option(Schema.Number))
    const read = store.engine().tool({ name: "option", kind: "read", output }, () => Option.some(++calls))
    expect([await read(), await read()]).toEqual([Option.some(1), Option.some(1)])
  })
})
