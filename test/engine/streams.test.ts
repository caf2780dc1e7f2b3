import { Effect, Stream } from "effect"
import { currentStep } from "reprise"
import * as Fx from "reprise/effect"
import { describe, expect, test } from "vitest"
import { describeStores } from "../support/stores.ts"
import { sources, world } from "../support/tools.ts"

async function drain(stream) {
  const chunks = []
  for await (const chunk of await stream) chunks.push(structuredClone(chunk))
  return chunks
}

describeStores("streams", (store) => {
  function ticker(options, last = () => 3) {
    const engine = store.engine()
    const state = { runs: 0 }
    const tick = engine.tool({ name: "tick", kind: "read", reads: [], ...options }, async function* () {
      state.runs++
      currentStep().reads("ticks")
      const reused = { n: 1 }
      yield reused
      reused.n = 2n
      yield reused
      yield last()
    })
    return { engine, tick, state }
  }
  const chunks = [{ n: 1 }, { n: 2n }, 3]

  describe.each([true, false])("with stream: %s", (stream) => {
    const search = (engine, rows) =>
      engine.tool({ name: "search", kind: "read", reads: ["rows"], stream }, async function* () {
        yield* rows
      })

    test("a one-off in a loop over a stream follows its chunks", async () => {
      const engine = store.engine()
      const rows = ["old", "same"]
      const found = search(engine, rows)
      const run = () =>
        engine.withTask("k", async (task) => {
          const texts = []
          for await (const row of await found())
            texts.push(await task.step(`text ${texts.length}`, () => `about ${row}`))
          return { texts, sources: new Set(sources(task)) }
        })
      await run()
      expect((await run()).sources).toEqual(new Set([stream ? "replay" : "live"]))
      rows[0] = "new"
      await engine.invalidate("rows")
      for (const _ of [1, 2]) expect((await run()).texts).toEqual(["about new", "about same"])
    })

    test("a one-off after a stream that was left early follows its chunks", async () => {
      const engine = store.engine()
      const rows = ["old", "unread"]
      const found = search(engine, rows)
      const first = async () => {
        for await (const row of await found()) return row
      }
      const run = () => engine.withTask("k", (task) => first().then((row) => task.step("text", () => `about ${row}`)))
      await run()
      rows[0] = "new"
      expect(await run()).toBe("about new")
    })

    test("a retry does not word a write anew from a stream that had not ended", async () => {
      const engine = store.engine()
      const rows = ["old"]
      const found = search(engine, rows)
      const sent = []
      const mail = engine.tool({ name: "mail", kind: "write", writes: [], once: "task" }, (text) => sent.push(text))
      const run = () =>
        engine.withTask("k", async () => {
          for await (const row of await found()) await mail(row).then(() => Promise.reject(new Error("crash")))
        })
      await expect(run()).rejects.toThrow("crash")
      rows[0] = "new"
      await expect(run()).rejects.toMatchObject({ _tag: "IdempotencyConflict" })
      expect(sent).toEqual(["old"])
    })
  })

  test("pass through live, and two equal calls each get their own", async () => {
    const { tick, state } = ticker()
    const streams = await Promise.all([tick(), tick()])
    expect([await drain(streams[1]), await drain(streams[0]), await drain(tick())]).toEqual([chunks, chunks, chunks])
    expect([state.runs, store.warnings]).toEqual([3, []])
  })

  test("that opt in replay chunk by chunk, until a write outdates them", async () => {
    const { engine, tick, state } = ticker({ stream: true, partition: "shared" })
    const run = () => engine.withTask("k", async (task) => [await drain(tick()), task.steps[0].result])
    expect([await run(), await run(), await drain(tick()), state.runs]).toEqual([
      [chunks, chunks],
      [chunks, chunks],
      chunks,
      1,
    ])
    const [{ result }] = await store.sql("select result from reprise.steps where namespace = $1", [store.namespace])
    expect(result).toEqual([{ n: 1 }, { n: "2" }, 3])
    await engine.invalidate("ticks")
    await run()
    expect(state.runs).toBe(2)
  })

  test("are not kept when cut short, failed, or refused by cacheIf", async () => {
    const error = new Error("broken")
    const endings = [() => Promise.reject(error), () => "error", () => 3]
    const { tick, state } = ticker({ stream: true, cacheIf: (chunk) => chunk !== "error" }, () => endings.shift()())
    await (await tick()).return()
    for await (const _ of await tick()) break
    await expect(drain(tick())).rejects.toBe(error)
    for (let i = 0; i < 3; i++) await drain(tick())
    expect(state.runs).toBe(4)
  })

  test("keep their kind: a web stream comes back as one", async () => {
    const engine = store.engine()
    let runs = 0
    const body = engine.tool({ name: "body", kind: "read", stream: true }, () => (runs++, new Response("hello").body))
    for (let i = 0; i < 2; i++) expect(await new Response(await body()).text()).toBe("hello")
    expect(runs).toBe(1)
  })

  test("of a write mark its key spaces after the last chunk", async () => {
    const engine = store.engine()
    const { get, data } = world(engine, { a: "old" })
    const migrate = engine.tool({ name: "migrate", kind: "write", once: false, writes: ["a"] }, async function* () {
      yield "started"
      data.a = "new"
    })
    const progress = await migrate()
    await progress.next()
    expect(await get("a")).toBe("old")
    await drain(progress)
    expect(await get("a")).toBe("new")
  })

  test.each([
    [false, 2],
    [true, 1],
  ])("an Effect Stream with stream: %s runs %i times", async (stream, expected) => {
    let runs = 0
    const numbers = Fx.tool({ name: "numbers", kind: "read", stream }, (to) => (runs++, Stream.range(1, to)))
    const collect = Stream.runCollect(Stream.unwrap(numbers(3))).pipe(Fx.withTask("k"))
    const both = Effect.all([collect, collect]).pipe(Effect.provide(Fx.Reprise.layerFrom(store.engine())))
    expect([await Effect.runPromise(both), runs, store.warnings]).toEqual([
      [
        [1, 2, 3],
        [1, 2, 3],
      ],
      expected,
      [],
    ])
  })
})
