import * as Schema from "effect/Schema"
import fc from "fast-check"
import { taskKeyFor } from "reprise"
import { describe, expect, test } from "vitest"
import { decode, encode } from "../../src/values/codec.ts"
import { toMillis } from "../../src/values/duration.ts"
import { canonical } from "../../src/values/keys.ts"
import { overlap, tagsLeftBy, tagsOf, toSpaces } from "../../src/values/spaces.ts"
import { describeStores } from "../support/stores.ts"
import { runScript } from "../support/tools.ts"

const seeded = { seed: 2027, numRuns: 300 }
const anything = fc.anything({
  withBigInt: true,
  withDate: true,
  withMap: true,
  withSet: true,
  withTypedArray: true,
  stringUnit: "binary",
})

test("a key space that a template made of a missing or mistaken argument is widened", () => {
  const spaces = ["a/undefined/b", "a/[object Object]", "a/id-undefined", "a/undefinedness", "undefined"]
  expect(toSpaces(spaces, "reads")).toEqual(["a", "a", "a", "a/undefinedness", "*"])
})

describe("keys", () => {
  test("ignore the order of object keys, and nothing else", () => {
    expect(canonical({ a: { x: 1, y: 2 }, b: 1 }, "")).toBe(canonical({ b: 1, a: { y: 2, x: 1 } }, ""))
    const date = new Date(0)
    const distinct = [
      1,
      "1",
      1n,
      [1],
      { 1: 1 },
      date,
      date.toISOString(),
      "Date(0)",
      new Set([4, 5]),
      new Set([7]),
      [4, 5],
      null,
      undefined,
      "null",
      Number.NaN,
      {},
      { a: undefined },
      new Map(),
      new Set(),
      0,
      -0,
    ]
    expect(new Set(distinct.map((value) => canonical(value, ""))).size).toBe(distinct.length)
  })

  test("refuse what cannot be keyed, by its path", () => {
    const cyclic = { self: {} }
    cyclic.self = cyclic
    expect(() => taskKeyFor("a", { list: [0, { fn() {} }] })).toThrow("parts[1].list[1].fn is a function")
    expect(() => taskKeyFor("a", new AbortController().signal)).toThrow("parts[1] is an instance of AbortSignal")
    expect(() => taskKeyFor(cyclic)).toThrow("is cyclic")
  })

  test("of tasks never change between releases", () => {
    expect(taskKeyFor("daily-report", "acme", { day: new Date(0), n: [1n, null] })).toMatchInlineSnapshot(
      `"daily-report:97e825491c9127e17aeadddf306193f6"`,
    )
  })
})

test("the codec brings any value back equal", () => {
  fc.assert(
    fc.property(anything, (value) => {
      const text = encode(value)
      // devalue refuses a "__proto__" key, which makes a result live and never wrong.
      fc.pre(!text.failure?.includes("__proto__"))
      expect(decode(Buffer.from(text.success).toString())).toStrictEqual(value)
    }),
    seeded,
  )
})

test("durations are read as people type them, and bare numbers are refused", () => {
  expect([0, "5m", "5 Minutes", " 1h 30m ", "1.5 hours"].map((ttl) => toMillis(ttl, "ttl"))).toEqual([
    0, 3e5, 3e5, 5.4e6, 5.4e6,
  ])
  for (const ttl of [-1, Number.NaN, 300, "300", "", "5 months", "6M", "-5m", "5m ago", null])
    expect(() => toMillis(ttl, "ttl")).toThrow(/^ttl is .*with its unit/)
})

describeStores("values", (store) => {
  test("the store's tags find exactly the key spaces that overlap", async () => {
    const space = fc
      .array(fc.constantFrom("a", "ab", "_", "%", "", "*", "a*", "é😀"), { maxLength: 4 })
      .map((parts) => parts.join("/"))
    for (const [write, read] of fc.sample(fc.tuple(space, space), { ...seeded, numRuns: 150 })) {
      const [{ tags }] = await store.sql("select to_json(reprise._tags($1)) as tags", [write])
      const [w, r] = toSpaces([write, read], "")
      expect(tagsLeftBy(w)).toEqual(tags)
      expect(
        tagsOf(r).some((tag) => tags.includes(tag)),
        `${write} and ${read}`,
      ).toBe(overlap(w, r))
    }
  })

  const VALUES = `[
    { at: new Date(5), n: 10n ** 30n, map: new Map([[{ k: 1 }, new Set([2])]]), bytes: Buffer.from("hi"), raw: new Uint16Array([1, 2, 3]).subarray(1) },
    { z: 1, a: undefined }, "42", "null", "a\\0b\\ud800\\x1f", [new Date(0), "\\0\\udc00\\x1e"], ["Date", "2020"], "~[1]", JSON.parse('{"__proto__":1}'),
    [], 0, "", false, null, undefined, -0, NaN,
  ]`

  test("come back exactly in a new process, and the views still answer", async () => {
    const script = `
      import assert from "node:assert"
      import { tool, withTask } from "reprise"
      const values = ${VALUES}
      let calls = 0
      const pick = tool({ name: "pick", kind: "pure", version: 1 }, (i) => (calls++, values[i]))
      const fail = tool({ name: "fail", kind: "pure" }, () => Promise.reject(new Error("a\\0b")))
      await withTask("key\\0", async () => {
        for (const [i, value] of values.entries()) assert.deepStrictEqual(await pick(i, "\\0"), value)
        assert.deepStrictEqual(Object.keys(await pick(1, "\\0")), ["z", "a"])
        await assert.rejects(fail(), { message: "a\\0b" })
      }, { namespace: "${store.namespace}" })
      console.log(calls)`
    expect([await runScript(script, store.env), await runScript(script, store.env)]).toEqual(["17", "0"])
    const rows = await store.sql("select args, result from reprise.steps where namespace = $1 order by position", [
      store.namespace,
    ])
    expect(rows[0]).toMatchObject({ args: [0, "\ufffd"], result: { at: "1970-01-01T00:00:00.005Z", bytes: "aGk=" } })
    expect(rows.slice(2, 5).map((row) => row.result)).toEqual(["42", "null", "a\ufffdb\ufffd\x1f"])
  })

  test("are each caller's own, and so are arguments", async () => {
    const engine = store.engine()
    const echo = engine.tool({ name: "echo", kind: "pure" }, (input) => ({ list: [input.n] }))
    for (let i = 0; i < 3; i++) {
      const result = await echo({ n: 1 })
      expect(result).toEqual({ list: [1] })
      result.list.push("edited")
    }
    const input = { n: 2 }
    const results = await engine.withTask("k", () => {
      const first = echo(input)
      input.n = 3
      return Promise.all([first, echo(input)])
    })
    expect(results).toEqual([{ list: [2] }, { list: [3] }])
    expect((await engine.lookup("k")).steps.map((step) => step.args)).toEqual([[{ n: 2 }], [{ n: 3 }]])
  })

  test("that cannot be stored are returned live, with the reason, unless a schema revives them", async () => {
    class Money extends Schema.Class("Money")({ cents: Schema.Number }) {}
    const engine = store.engine()
    const bare = engine.tool({ name: "bare", kind: "pure" }, () => ({ price: new (class Cents {})() }))
    const typed = engine.tool({ name: "typed", kind: "pure", version: 1, output: Money }, () => new Money({ cents: 1 }))
    const run = () =>
      engine.withTask("k", async (task) => ({ results: [await bare(), await typed()], steps: task.steps }))
    await run()
    const { results, steps } = await run()
    expect(results[1]).toBeInstanceOf(Money)
    expect(steps).toMatchObject([
      { source: "live", reason: expect.stringContaining("result.price is an instance of Cents") },
      { source: "replay" },
    ])

    const later = store.engine()
    const changed = later.tool({ name: "typed", kind: "pure", version: 1, output: Schema.String }, () => "live")
    expect(await changed()).toBe("live")
  })

  test("secrets tell calls apart and are stored nowhere", async () => {
    const engine = store.engine()
    let calls = 0
    const call = engine.tool({ name: "call", kind: "read", redact: ["code"] }, () => ++calls)
    const send = engine.tool({ name: "send", kind: "write", once: "task", writes: [] }, (input) =>
      Promise.reject(new Error(`bad ${input.password}`)),
    )
    await engine.withTask("k", async () => {
      for (const secret of ["hush-1", "hush-2"])
        await call({
          headers: { "X-Api-Key": secret },
          accessToken: secret,
          code: secret,
          db: `postgres://u:${secret}@h/d`,
          maxTokens: 5,
        })
      await send({ password: "hush-3" }).catch(() => {})
    })
    await engine.flush()
    expect(calls).toBe(2)
    expect((await engine.lookup("k")).steps[0].args[0]).toMatchObject({ code: "[redacted]", maxTokens: 5 })
    for (const { tablename } of await store.sql("select tablename from pg_tables where schemaname = 'reprise'"))
      expect(await store.sql(`select 1 from reprise.${tablename} t where t::text like '%hush%'`), tablename).toEqual([])
  })

  test("store: false keeps a result out of the database", async () => {
    const engine = store.engine()
    let calls = 0
    const mint = engine.tool({ name: "mint", kind: "read", store: false }, () => (calls++, "private-value"))
    for (let i = 0; i < 2; i++) await engine.withTask("k", async () => [await mint(), await mint()])
    expect(calls).toBe(2)
    for (const table of ["_steps", "_entries"])
      expect(await store.sql(`select 1 from reprise.${table} t where t::text like '%private-value%'`)).toEqual([])
  })
})
