import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import { describe, test } from "node:test"
import { modelSteps, wrapTools } from "reprise/agents"
import { expandJson } from "reprise/compress"
import { testEngine } from "reprise/testing"
import { checkLoop } from "./loop.mjs"
import { inTurn, newEngine, newShop, policy, report, rows, schema, script, startProvider } from "./support.mjs"

const usage = { inputTokens: { total: 100 }, outputTokens: { total: 10 } }

// Version 7 needs Node 22.
for (const name of process.versions.node.startsWith("20.") ? ["ai6"] : ["ai", "ai6"]) {
  const { generateText, streamText, stepCountIs, tool, wrapLanguageModel, simulateReadableStream } = await import(name)
  const mocks = await import(`${name}/test`)
  const Mock = name === "ai" ? mocks.MockLanguageModelV4 : mocks.MockLanguageModelV3

  function newModel(answer = script, edit = (parts) => parts) {
    const respond = ({ prompt }) => {
      const parts = prompt.filter(({ role }) => role === "tool").flatMap(({ content }) => content)
      const { calls, text } = answer(
        parts.map(({ output: { type, value } }) => (type === "json" ? JSON.stringify(value) : value)),
      )
      const providerMetadata = { mock: { itemId: randomUUID() } }
      const toolCalls = calls.map(({ id, name, args }) => ({
        type: "tool-call",
        toolCallId: id,
        toolName: name,
        input: JSON.stringify(args),
        providerMetadata,
      }))
      return { text, toolCalls, finishReason: { unified: text ? "stop" : "tool-calls" } }
    }
    const mock = new Mock({
      doGenerate: async (params) => {
        const { text, toolCalls, finishReason } = respond(params)
        const response = { id: randomUUID(), timestamp: new Date() }
        return { content: text ? [{ type: "text", text }] : toolCalls, finishReason, usage, response, warnings: [] }
      },
      doStream: async (params) => {
        const { text, toolCalls, finishReason } = respond(params)
        const id = randomUUID()
        const deltas = text.split(/(?<= )/).map((delta) => ({ type: "text-delta", id, delta }))
        const content = text ? [{ type: "text-start", id }, ...deltas, { type: "text-end", id }] : toolCalls
        const chunks = edit([
          { type: "response-metadata", id, timestamp: new Date() },
          ...content,
          { type: "finish", finishReason, usage },
        ])
        return { stream: simulateReadableStream({ chunks, chunkDelayInMs: 2 }) }
      },
    })
    const asked = () => mock.doGenerateCalls.splice(0).length + mock.doStreamCalls.splice(0).length
    return { model: wrapLanguageModel({ model: mock, middleware: modelSteps() }), asked }
  }

  const toolsOf = (shop, entries = policy, options = {}) =>
    wrapTools(
      Object.fromEntries(
        Object.keys(shop.data).map((name) => [name, tool({ inputSchema: schema, execute: () => shop.run(name) })]),
      ),
      entries,
      { partition: "ann", ...options },
    )
  const base = { prompt: "Report on 7", stopWhen: stepCountIs(6), onError() {} }
  const ways = {
    generateText: async (options) => (await generateText({ ...base, ...options })).text,
    streamText: (options) => streamText({ ...base, ...options }).text,
  }

  await describe(name, async () => {
    for (const [way, ask] of Object.entries(ways)) {
      await test(`${way} records, replays and partly replays`, async (t) => {
        const [engine, shop, { model, asked }] = [newEngine(t), newShop(), newModel()]
        await checkLoop({ engine, shop, asked, run: () => ask({ model, tools: toolsOf(shop) }) })
      })

      await test(`${way} tells the model of a repeat, and the program gets the result`, async (t) => {
        const [engine, shop, { model, asked }] = [newEngine(t), newShop(), newModel(inTurn("stock", "stock"))]
        const outputs = []
        const onStepFinish = (step) => outputs.push(...step.toolResults.map(({ output }) => output))
        const run = () =>
          engine.withTask("k", () => ask({ model, tools: toolsOf(shop), onStepFinish }), { onDuplicate: "throw" })
        assert.match(await run(), /^You already made this call.*\n\{"left":5\}$/)
        assert.deepEqual([outputs, shop.take(), asked()], [[{ left: 5 }, { left: 5 }], ["stock"], 3])
        await run()
        assert.deepEqual([shop.take(), asked()], [[], 0])
      })

      await test(`${way} retries a task without rewording its writes`, async (t) => {
        const engine = newEngine(t)
        const sent = []
        const { model } = newModel((results) =>
          results.length < 2
            ? { calls: [{ id: randomUUID(), name: "send", args: { id: randomUUID() } }], text: "" }
            : { calls: [], text: "Sent" },
        )
        const send = tool({ inputSchema: schema, execute: ({ id }) => sent.push(id) })
        const tools = wrapTools({ send }, { send: { kind: "write", once: "task" } }, { partition: "ann" })
        const attempt = (after) =>
          engine.withTask("k", () => ask({ model, tools }).then(after), { onDuplicate: "throw" })
        await assert.rejects(
          attempt(() => Promise.reject(new Error("later step"))),
          /later step/,
        )
        assert.equal(await attempt(), "Sent")
        assert.equal(sent.length, 2)
      })
    }

    await test("a write that a later run rewords is refused, unless its key leaves the wording out", async (t) => {
      const warnings = []
      const engine = newEngine(t, warnings)
      const { model } = newModel((results) =>
        results[0]
          ? { calls: [], text: results[0] }
          : { calls: [{ id: "c", name: "send", args: { id: randomUUID() } }], text: "" },
      )
      for (const [key, answer] of [
        [undefined, /in other words/],
        [() => "the report", /^Sent 1$/],
      ]) {
        let sent = 0
        const send = tool({ inputSchema: schema, execute: () => `Sent ${++sent}` })
        const tools = wrapTools({ send }, { send: { kind: "write", once: "task", key } }, { partition: "ann" })
        const run = (prompt) => engine.withTask(String(key), () => ways.generateText({ model, tools, prompt }))
        await run("Send the report")
        assert.match(await run("Please send the report"), answer)
        assert.equal(sent, 1)
      }
      assert.match(warnings.pop(), /key: \(to\) => to/)
    })

    await test("an agent that polls sees the change", async (t) => {
      const engine = await testEngine()
      t.after(() => engine.close())
      const { model } = newModel((results) =>
        results.at(-1) === "done" ? { calls: [], text: "Done" } : inTurn("status")([]),
      )
      let runs = 0
      const status = tool({ inputSchema: schema, execute: () => (++runs < 2 ? "pending" : "done") })
      const tools = wrapTools({ status }, { status: { kind: "read" } }, { partition: "ann" })
      const poll = { model, tools, stopWhen: stepCountIs(20), onStepFinish: () => engine.advance("1 second") }
      assert.deepEqual([await engine.withTask("k", () => ways.generateText(poll)), runs], ["Done", 2])
    })

    await test("a stream that is read after the body has returned is recorded", async (t) => {
      const [engine, shop, { model, asked }] = [newEngine(t), newShop(), newModel()]
      for (const calls of [3, 0]) {
        const [response, ended] = await engine.withTask("k", (task) => {
          const result = streamText({ ...base, model, tools: toolsOf(shop) })
          task.waitUntil(result.consumeStream())
          return [result.toTextStreamResponse(), task.ended]
        })
        assert.equal(await response.text(), report(shop))
        await ended
        assert.deepEqual([asked(), shop.take().length], [calls, calls])
      }
    })

    const faults = {
      "an error part": (parts) => parts.toSpliced(-1, 0, { type: "error", error: "overloaded" }),
      "no finish": (parts) => parts.slice(0, -1),
      "an error as its finish": (parts) =>
        parts.with(-1, { type: "finish", finishReason: { unified: "error" }, usage }),
    }
    for (const [fault, edit] of Object.entries(faults))
      await test(`a stream with ${fault} is not replayed, and its calls do not run`, async (t) => {
        let isBroken = true
        const [engine, shop] = [newEngine(t), newShop()]
        const { model, asked } = newModel(script, (parts) => (isBroken ? edit(parts) : parts))
        const run = () =>
          engine.withTask("k", () => streamText({ ...base, model, tools: toolsOf(shop) }).consumeStream())
        await run()
        assert.deepEqual([asked(), shop.take()], [1, []])
        isBroken = false
        await run()
        assert.equal(asked(), 3)
      })

    await test("an aborted stream is not replayed", async (t) => {
      const [engine, { model, asked }] = [newEngine(t), newModel(() => ({ calls: [], text: "a b c d e f" }))]
      await engine.withTask("k", async () => {
        const abort = new AbortController()
        for await (const _ of streamText({ ...base, model, abortSignal: abort.signal }).textStream) abort.abort()
      })
      assert.equal(await engine.withTask("k", () => ways.streamText({ model })), "a b c d e f")
      assert.equal(asked(), 2)
    })

    await test("settings and the tool list identify a call; keys and trace ids do not", async (t) => {
      const [engine, { model, asked }] = [newEngine(t), newModel(() => ({ calls: [], text: "Hi" }))]
      const askedAfter = async (change) => {
        const key = randomUUID()
        for (const options of [{}, change]) await engine.withTask(key, () => ways.generateText({ model, ...options }))
        return asked()
      }
      for (const change of [
        { temperature: 0.5 },
        { system: "Be brief" },
        { tools: toolsOf(newShop()) },
        { providerOptions: { mock: { effort: "high" } } },
        { headers: { "anthropic-beta": "x" } },
      ])
        assert.equal(await askedAfter(change), 2)
      assert.equal(
        await askedAfter({ headers: { Authorization: "Bearer new", "x-api-key": "new", traceparent: "00-1" } }),
        1,
      )
    })

    await test("a generator tool keeps its preliminary results, live and replayed", async (t) => {
      const [engine, { model }] = [newEngine(t), newModel(inTurn("stock"))]
      let runs = 0
      const stock = tool({
        inputSchema: schema,
        async *execute() {
          runs++
          yield* ["counting", "5 left"]
        },
      })
      const tools = wrapTools({ stock }, { stock: { kind: "read", stream: true } }, { partition: "shared" })
      for (const _ of [1, 2]) {
        const outputs = []
        await engine.withTask("k", async () => {
          for await (const part of streamText({ ...base, model, tools }).fullStream)
            if (part.type === "tool-result") outputs.push(part.output)
        })
        assert.deepEqual([outputs, runs], [["counting", "5 left", "5 left"], 1])
      }
    })

    await test("the model reads a compressed result, and the whole one is stored", async (t) => {
      const [engine, shop, { model }] = [newEngine(t), newShop(), newModel(inTurn("orders"))]
      shop.data.orders = rows
      const result = await engine.withTask("k", () =>
        generateText({ ...base, model, tools: toolsOf(shop, policy, { compress: true }) }),
      )
      assert.ok(result.text.length < JSON.stringify(rows).length / 2)
      assert.deepEqual(JSON.parse(expandJson(result.text)), rows)
      assert.deepEqual(result.steps[0].toolResults[0].output, rows)
      assert.deepEqual((await engine.lookup("k")).steps[1].result, rows)
    })

    if (name === "ai")
      for (const [way, ask] of Object.entries(ways))
        await test(`${way} over HTTP saves real tokens, and stores no key or cookie`, async (t) => {
          const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible")
          const [engine, shop, provider] = [newEngine(t), newShop(), await startProvider(t)]
          const run = () => {
            const model = createOpenAICompatible({
              name: "local",
              baseURL: provider.url,
              apiKey: `sk-test-${randomUUID()}`,
            })("small")
            return ask({ model: wrapLanguageModel({ model, middleware: modelSteps() }), tools: toolsOf(shop) })
          }
          await checkLoop({ engine, shop, run, asked: provider.take })
          assert.doesNotMatch(JSON.stringify(await engine.lookup("report")), /sk-test|provider-cookie|Report on 7/)
          assert.partialDeepStrictEqual((await engine.stats()).total, {
            savedInputTokens: 1200,
            savedOutputTokens: 120,
          })
        })
  })
}
