import { context, SpanStatusCode, trace } from "@opentelemetry/api"
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node"
import * as Effect from "effect/Effect"
import { modelSteps } from "reprise/agents"
import * as Reprise from "reprise/effect"
import { expect, onTestFinished, test } from "vitest"
import { describeStores } from "../support/stores.ts"
import { runScript, world } from "../support/tools.ts"

function listen(engine) {
  const events = []
  const stop = engine.subscribe((event) => events.push(event))
  return { events, stop, types: () => events.splice(0).map(({ type }) => type) }
}

function startSdk() {
  const exporter = new InMemorySpanExporter()
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register({ propagator: null })
  onTestFinished(() => {
    trace.disable()
    context.disable()
  })
  const spans = () => exporter.getFinishedSpans()
  const pathOf = (span) => {
    const parent = spans().find((other) => other.spanContext().spanId === span.parentSpanContext?.spanId)
    return parent ? `${pathOf(parent)} > ${span.name}` : span.name
  }
  const within = (name, work) =>
    trace.getTracer("app").startActiveSpan(name, (span) => Promise.resolve(work()).finally(() => span.end()))
  return {
    spans,
    within,
    paths: () =>
      spans()
        .map((span) => String(pathOf(span)))
        .sort(),
  }
}

describeStores("events", (store) => {
  test("an onWarning that cannot be called is refused at once, and does not crash the first warning", () => {
    expect(() => store.engine({ onWarning: false })).toThrow("onWarning must be a function")
  })

  test("a live step starts and ends, and a hit is one event of its own", async () => {
    const engine = store.engine()
    const { get } = world(engine, { a: 1 })
    const { events, types, stop } = listen(engine)
    await engine.withTask("k", () => get("a"))
    const [start, end, run] = events
    expect(start).toMatchObject({ tool: "get", args: ["a"], reason: "new", taskKey: "k", runId: run.runId })
    expect(end).toMatchObject({ id: start.id, result: 1, error: null })
    expect(types()).toEqual(["tool-start", "tool-end", "task-end"])

    for (const body of [() => get("a"), (task) => task.replay()]) {
      await engine.withTask("k", body)
      expect(events.splice(0)).toMatchObject([
        { type: "hit", source: "replay", args: ["a"], result: 1 },
        { type: "task-end", outcome: "hit", replayedSteps: 1 },
      ])
    }
    await get("a")
    events.length = 0
    await get("a")
    stop()
    await get("a")
    expect(events).toMatchObject([{ type: "hit", source: "cache", taskKey: null }])
  })

  test("a write in doubt is blocked, and no secret reaches a listener", async () => {
    const engine = store.engine()
    const { events } = listen(engine)
    const pay = engine.tool({ name: "pay", kind: "write", once: () => 1 }, async () => {
      await login({ password: "hunter2" })
      await vault()
      throw new TypeError("bad token hunter2")
    })
    const login = engine.tool({ name: "login", kind: "read" }, () => ({ accessToken: "hunter2" }))
    const vault = engine.tool({ name: "vault", kind: "read", store: false }, () => "hunter2")
    await pay("postgres://me:hunter2@db/x").catch(() => {})
    await pay("postgres://me:hunter2@db/x").catch(() => {})
    expect(events[1]).toMatchObject({ tool: "login", parentId: events[0].id })
    expect(events.slice(-2)).toMatchObject([
      { type: "tool-end", error: "it failed with TypeError" },
      { type: "blocked", error: "it failed with WriteInDoubt" },
    ])
    expect(JSON.stringify(events)).not.toContain("hunter2")
  })

  test("a listener that throws, rejects, edits or calls a tool changes nothing", async () => {
    const engine = store.engine()
    const { get } = world(engine, { a: { n: 1 } })
    const calls = []
    engine.subscribe(() => Promise.reject(new Error("no")))
    engine.subscribe((event) => {
      if (event.type === "tool-start" && event.taskKey) calls.push(get("audit"))
      if (event.result) event.result.n = 2
      throw new Error("no")
    })
    const { types } = listen(engine)
    expect(await engine.withTask("k", () => get("a"))).toEqual({ n: 1 })
    await Promise.all(calls)
    expect((await engine.lookup("k")).steps).toMatchObject([{ args: ["a"], result: { n: 1 } }])
    expect(types()).toHaveLength(5)
    expect(store.warnings).toEqual([expect.stringContaining("listener")])
  })
})

describeStores("spans", (store) => {
  test("tasks, steps and the application's own spans nest, and a hit says where it came from", async () => {
    const { spans, paths, within } = startSdk()
    const engine = store.engine()
    const inner = engine.tool({ name: "inner", kind: "read" }, () => within("fetch", () => "hunter2"))
    const outer = engine.tool({ name: "outer", kind: "read" }, () => inner("hunter2"))
    const run = (name) => within(name, () => engine.withTask("k", () => within("phase", outer)))
    await run("first")
    await run("second")
    expect(paths().filter((path) => /fetch$|^second.*tool/.test(path))).toEqual([
      "first > reprise.task > phase > execute_tool outer > execute_tool inner > fetch",
      "second > reprise.task > phase > execute_tool outer",
    ])
    const attributes = (name, key) => spans().flatMap((span) => (span.name === name ? [span.attributes[key]] : []))
    expect(attributes("execute_tool outer", "reprise.source")).toEqual(["live", "replay"])
    expect(attributes("reprise.task", "reprise.outcome")).toEqual(["miss", "hit"])
    expect(JSON.stringify(spans().map((span) => span.attributes))).not.toContain("hunter2")
  })

  test("calls that share a look-up or a run stay in their own traces", async () => {
    const { paths, within } = startSdk()
    const { get } = world(store.engine())
    const names = ["a", "b", "c", "d", "e", "f"]
    for (const batch of [names.slice(0, 3), names.slice(3)])
      await Promise.all(batch.map((name) => within(name, () => get("x"))))
    expect(paths()).toEqual(names.flatMap((name) => [name, `${name} > execute_tool get`]))
  })

  test("the build finds an SDK that is registered after it was imported", async () => {
    const source = `import { tool } from "reprise"
      import { NodeTracerProvider } from "@opentelemetry/sdk-trace-node"
      const one = tool({ name: "one", kind: "pure" }, () => 1)
      await one()
      const print = { onStart() {}, onEnd: (span) => console.log(span.name, span.attributes["reprise.source"]) }
      new NodeTracerProvider({ spanProcessors: [print] }).register()
      await one()`
    expect(await runScript(source, store.env)).toBe("execute_tool one cache")
  })

  test("a failure in the Effect API is an error with its name alone", async () => {
    const { spans, paths } = startSdk()
    const fail = Reprise.tool({ name: "fail", kind: "read" }, () => Effect.fail(new RangeError("hunter2")))
    const layer = Reprise.Reprise.layerFrom(store.engine())
    await Effect.runPromiseExit(fail().pipe(Reprise.withTask("k"), Effect.provide(layer)))
    expect(paths()).toEqual(["reprise.task", "reprise.task > execute_tool fail"])
    expect(spans().map(({ status }) => status)).toEqual([
      { code: SpanStatusCode.ERROR, message: "it failed with RangeError" },
      { code: SpanStatusCode.ERROR, message: "failed with RangeError" },
    ])
    expect(spans().map(({ attributes }) => attributes["error.type"])).toEqual(["RangeError", "RangeError"])
  })

  test("a model call is a chat, and only a failed one has an error type", async () => {
    const { spans } = startSdk()
    const model = { provider: "local", modelId: "small" }
    const ask = (doGenerate) => modelSteps().wrapGenerate({ model, params: { prompt: [] }, doGenerate })
    await store
      .engine()
      .withTask("k", () => ask(() => Promise.reject("busy")).catch(() => ask(async () => ({ content: [] }))))
    const chats = spans().filter(({ name }) => name === "chat small")
    const named = ["gen_ai.operation.name", "gen_ai.request.model", "gen_ai.tool.name", "error.type"]
    expect(chats.map(({ attributes }) => named.map((name) => attributes[name]))).toEqual([
      ["chat", "small", undefined, "_OTHER"],
      ["chat", "small", undefined, undefined],
    ])
  })
})
