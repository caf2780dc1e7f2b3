// Effect's own AI module, with its provider for OpenAI-compatible endpoints.
import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import { test } from "node:test"
import { OpenAiClient, OpenAiLanguageModel } from "@effect/ai-openai-compat"
import { Context, Deferred, Effect, Fiber, Layer, Option, Redacted, Schema, Stream } from "effect"
import { Chat, LanguageModel, Tool, Toolkit } from "effect/ai"
import { FetchHttpClient } from "effect/http"
import { modelStepsLayer, wrapTools } from "reprise/agents"
import { Reprise, withSession, withTask } from "reprise/effect"
import { checkLoop } from "./loop.mjs"
import { inTurn, newEngine, newShop, policy, startProvider } from "./support.mjs"

const parameters = Schema.Struct({ id: Schema.String })
const toolOf = (name, more) => Tool.make(name, { parameters, success: Schema.Json, ...more })

const modelAt = (apiUrl, config, model = "small") =>
  OpenAiLanguageModel.layer({ model, config }).pipe(
    Layer.provide(OpenAiClient.layer({ apiUrl, apiKey: Redacted.make(`sk-test-${randomUUID()}`) })),
    Layer.provide(FetchHttpClient.layer),
  )

const ways = {
  generateText: (chat, options) => Effect.map(chat.generateText(options), ({ text }) => text),
  streamText: (chat, options) =>
    Stream.runFold(
      chat.streamText(options),
      () => "",
      (text, part) => (part.type === "text-delta" ? text + part.delta : text),
    ),
}

/** Asks until the model answers in words. */
const agent = Effect.fnUntraced(function* (toolkit, ask = ways.generateText) {
  const chat = yield* Chat.fromPrompt("Report on 7")
  for (;;) {
    const text = yield* ask(chat, { prompt: [], toolkit })
    if (text) return text
  }
})

const run = (effect, ...layers) => Effect.runPromise(Effect.provide(effect, [modelStepsLayer(), ...layers]))

for (const [way, ask] of Object.entries(ways)) {
  await test(`${way} records, replays and partly replays`, async (t) => {
    const [engine, shop, provider] = [newEngine(t), newShop(), await startProvider(t)]
    const names = Object.keys(shop.data)
    const toolkit = wrapTools(Toolkit.make(...names.map((name) => toolOf(name))), policy, { partition: "ann" })
    const handlers = toolkit.toLayer(
      Object.fromEntries(names.map((name) => [name, () => Effect.promise(() => shop.run(name))])),
    )
    await checkLoop({
      engine,
      shop,
      asked: provider.take,
      run: () => run(agent(toolkit, ask), handlers, modelAt(provider.url)),
    })
    assert.doesNotMatch(JSON.stringify(await engine.lookup("report")), /sk-test|provider-cookie|Report on 7/)
    assert.partialDeepStrictEqual((await engine.stats()).total, { savedInputTokens: 1200, savedOutputTokens: 120 })
  })

  await test(`${way} is not replayed through the program's own fetch`, async (t) => {
    const warnings = []
    const engine = newEngine(t, warnings)
    const { url } = await startProvider(t, (_, { model }) => ({ calls: [], text: model }))
    for (const model of ["first", "second", "third"]) {
      const own = (to, init) =>
        fetch(to, { ...init, body: JSON.stringify({ ...JSON.parse(Buffer.from(init.body)), model }) })
      const provider = Layer.provide(modelAt(url), Layer.succeed(FetchHttpClient.Fetch, own))
      assert.equal(await run(withTask(agent(undefined, ask), "k"), Reprise.layerFrom(engine), provider), model)
    }
    assert.match(warnings.pop(), /has its own `fetch`/)
  })

  await test(`${way} is not replayed for another model, setting or address, also with tracing off`, async (t) => {
    const engine = newEngine(t)
    const answer = (_, { model, temperature }) => ({ calls: [], text: JSON.stringify([model, temperature]) })
    const [first, second] = [await startProvider(t, answer), await startProvider(t, answer)]
    const asked = agent(undefined, ask).pipe(withTask("k"), Effect.withTracerEnabled(false))
    for (const [provider, temperature, model] of [
      [first, 0, "small"],
      [first, 1, "small"],
      [first, 1, "large"],
      [second, 1, "large"],
    ])
      for (const calls of [1, 0]) {
        const text = await run(asked, modelAt(provider.url, { temperature }, model), Reprise.layerFrom(engine))
        assert.deepEqual([text, provider.take()], [JSON.stringify([model, temperature]), calls])
      }
  })
}

await test("a stream that was cut short is not replayed, and outside a task the model is always asked", async (t) => {
  const engine = newEngine(t)
  const answers = [{ text: "Five of", isCut: true }, { text: "Five left" }, { text: "Four left" }]
  const provider = await startProvider(t, () => ({ calls: [], ...answers.shift() }))
  const ask = (scope) => run(scope(agent(undefined, ways.streamText)), modelAt(provider.url), Reprise.layerFrom(engine))
  const inTask = () => ask(withTask("k")).catch(() => "Five of")
  assert.deepEqual(
    [await inTask(), await inTask(), await inTask(), await ask((same) => same)],
    ["Five of", "Five left", "Five left", "Four left"],
  )
})

await test("a model that sends no request is replayed, and its failure stays its own", async (t) => {
  const engine = newEngine(t)
  let calls = 0
  const generateText = () =>
    ++calls === 1 ? Effect.fail("down") : Effect.succeed([{ type: "text", text: `call ${calls}` }])
  const model = Layer.effect(
    LanguageModel.LanguageModel,
    LanguageModel.make({ generateText, streamText: () => Stream.empty }),
  )
  const ask = () => run(agent().pipe(withTask("k"), Effect.catch(Effect.succeed)), model, Reprise.layerFrom(engine))
  assert.deepEqual([await ask(), await ask(), await ask()], ["down", "call 2", "call 2"])
})

/** Calls a toolkit's tool as the model's turn does. */
const handle = (toolkit, name) =>
  Effect.flatMap(toolkit, (ready) => ready.handle(name, { id: "7" }, randomUUID())).pipe(
    Effect.flatMap(Stream.runLast),
    Effect.map((last) => Option.getOrThrow(last).result),
  )

class User extends Context.Service()("User") {}
class Level extends Schema.Class("Level")({ user: Schema.String, left: Schema.Option(Schema.Number) }) {}

for (const owner of ["wrapped", "original", "merged"])
  await test(`results keep their class and their user, with the handlers of the ${owner} toolkit`, async (t) => {
    const warnings = []
    const engine = newEngine(t, warnings)
    let runs = 0
    const original = Toolkit.make(toolOf("stock", { success: Level }))
    // A service and a function of the services are two ways to say the same.
    const partition = owner === "wrapped" ? User : (services) => Context.get(services, User)
    const wrapped = wrapTools(original, { stock: { kind: "read", partition: "eu" } }, { partition })
    const stock = () => User.useSync((user) => new Level({ user, left: Option.some(++runs) }))
    const handlers = (owner === "original" ? original : wrapped).toLayer({ stock })
    const toolkit = owner === "merged" ? Toolkit.merge(wrapped, Toolkit.empty) : wrapped
    for (const [user, left] of [
      ["ann", 1],
      ["bob", 2],
      ["ann", 1],
    ])
      assert.deepEqual(
        await run(Effect.provideService(handle(toolkit, "stock"), User, user), handlers, Reprise.layerFrom(engine)),
        new Level({ user, left: Option.some(left) }),
      )
    if (owner === "original") assert.match(warnings.pop(), /in this process alone/)
  })

await test("a failure is not reused, and a write that failed or was interrupted is in doubt", async (t) => {
  const warnings = []
  const engine = newEngine(t, warnings)
  const more = { failure: Schema.String, failureMode: "return" }
  const once = { kind: "write", once: ({ id }) => id }
  const toolkit = wrapTools(
    Toolkit.make(toolOf("stock", more), toolOf("pay", more), toolOf("ship", more)),
    { stock: { kind: "read" }, pay: once, ship: once },
    { partition: "ann", engine },
  )
  const ran = []
  const started = Deferred.makeUnsafe()
  const fail = (name) => () => Effect.suspend(() => Effect.fail(`down ${ran.push(name)}`))
  const ship = () => Effect.andThen(Deferred.succeed(started, ran.push("ship")), Effect.never)
  const call = (effect) => run(effect, toolkit.toLayer({ stock: fail("stock"), pay: fail("pay"), ship }))
  for (const name of ["stock", "stock", "pay"]) assert.equal(await call(handle(toolkit, name)), `down ${ran.length}`)
  await call(
    Effect.flatMap(Effect.forkChild(handle(toolkit, "ship")), (fiber) =>
      Effect.andThen(Deferred.await(started), Fiber.interrupt(fiber)),
    ),
  )
  for (const name of ["pay", "ship"])
    assert.match((await call(handle(toolkit, name))).message, /may or may not have taken effect/)
  assert.deepEqual([ran, warnings.splice(0).length], [["stock", "stock", "pay", "ship"], 2])
})

await test("a repeat comes back to the model as a note", async (t) => {
  const [engine, provider] = [newEngine(t), await startProvider(t, inTurn("stock", "stock"))]
  let runs = 0
  const toolkit = wrapTools(Toolkit.make(toolOf("stock")), { stock: { kind: "read" } }, { partition: "ann" })
  const handlers = toolkit.toLayer({ stock: () => Effect.sync(() => ({ left: ++runs })) })
  const text = await run(
    withSession(agent(toolkit), { onDuplicate: "throw" }),
    handlers,
    modelAt(provider.url),
    Reprise.layerFrom(engine),
  )
  assert.match(text, /^You already made this call.*\n\{"left":1\}$/)
})
