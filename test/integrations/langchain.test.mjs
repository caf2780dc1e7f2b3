import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import { test } from "node:test"
import { setImmediate } from "node:timers/promises"
import { AIMessage, AIMessageChunk, ToolMessage } from "@langchain/core/messages"
import { fakeModel } from "@langchain/core/testing"
import { StructuredTool, tool } from "@langchain/core/tools"
import { FakeListChatModel } from "@langchain/core/utils/testing"
import { Command, interrupt, MemorySaver } from "@langchain/langgraph"
import { createReactAgent } from "@langchain/langgraph/prebuilt"
import { ChatOpenAI } from "@langchain/openai"
import { createAgent, initChatModel } from "langchain"
import { wrapChatModel, wrapTools } from "reprise/agents"
import { expandJson } from "reprise/compress"
import { checkLoop } from "./loop.mjs"
import { inTurn, newEngine, newShop, policy, rows, schema, script, startProvider } from "./support.mjs"

const toolsOf = (shop, options = {}) =>
  wrapTools(
    Object.keys(shop.data).map((name) => tool(() => shop.run(name), { name, schema })),
    policy,
    { partition: "ann", ...options },
  )
const input = () => ({ messages: [{ role: "user", content: "Report on 7" }] })
const call = (name, id = randomUUID()) => ({ type: "tool_call", id, name, args: { id: "7" } })
const fields = (provider) => ({ apiKey: `sk-test-${randomUUID()}`, configuration: { baseURL: provider.url } })

function scripted(answer) {
  const model = fakeModel()
  for (let turn = 0; turn < 20; turn++)
    model.respond((messages) => {
      const { calls, text } = answer(messages.filter(({ type }) => type === "tool").map(({ content }) => content))
      return new AIMessage({ content: text, tool_calls: calls, response_metadata: { at: Date.now() } })
    })
  return { model: wrapChatModel(model), asked: () => model.calls.splice(0).length }
}

const ways = {
  invoke: async (agent) => (await agent.invoke(input())).messages.at(-1).text,
  async 'streamMode "messages"'(agent) {
    const words = []
    for await (const [chunk] of await agent.stream(input(), { streamMode: "messages" }))
      if (chunk.type === "ai" && chunk.text) words.push(chunk.text)
    assert.equal(words.length, 4)
    return words.join("")
  },
  async "streamEvents v2"(agent) {
    let text = ""
    for await (const { event, data } of agent.streamEvents(input(), { version: "v2" }))
      if (event === "on_chat_model_stream") text += data.chunk.text
    return text
  },
  async "streamEvents v3"(agent) {
    let text = ""
    for await (const message of (await agent.streamEvents(input(), { version: "v3" })).messages)
      text += await message.text
    return text
  },
}

const agents = {
  createReactAgent: (llm, tools, more) => createReactAgent({ llm, tools, ...more }),
  createAgent: (model, tools, more) => createAgent({ model, tools, ...more }),
}

for (const [kind, agentOf] of Object.entries(agents)) {
  await test(`${kind} records, replays and partly replays with the test model`, async (t) => {
    const [engine, shop, { model, asked }] = [newEngine(t), newShop(), scripted(script)]
    const thread = () => ({ configurable: { thread_id: randomUUID() } })
    const agent = agentOf(model, toolsOf(shop), { checkpointer: new MemorySaver() })
    await checkLoop({
      engine,
      shop,
      asked,
      run: async () => (await agent.invoke(input(), thread())).messages.at(-1).text,
    })
  })

  for (const [way, ask] of Object.entries(ways))
    await test(`${kind}, ${way}, with ChatOpenAI`, async (t) => {
      const [engine, shop, provider] = [newEngine(t), newShop(), await startProvider(t)]
      const run = () =>
        ask(agentOf(wrapChatModel(new ChatOpenAI({ model: "small", ...fields(provider) })), toolsOf(shop)))
      await checkLoop({ engine, shop, run, asked: provider.take })
      assert.doesNotMatch(JSON.stringify(await engine.lookup("report")), /sk-test|provider-cookie/)
      assert.partialDeepStrictEqual((await engine.stats()).total, { savedInputTokens: 1200, savedOutputTokens: 120 })
    })
}

for (const way of Object.keys(ways).filter((way) => way !== "invoke"))
  await test(`${way} does not replay an answer whose connection closed early`, async (t) => {
    const engine = newEngine(t)
    const answers = [
      { calls: [], text: "There are five of", isCut: true },
      { calls: [], text: "There are five left" },
    ]
    const provider = await startProvider(t, () => answers.shift())
    const agent = createAgent({ model: wrapChatModel(new ChatOpenAI({ model: "small", ...fields(provider) })) })
    for (const end of ["of", "left", "left"])
      assert.equal(await engine.withTask("k", () => ways[way](agent)), `There are five ${end}`)
    assert.equal(provider.take(), 2)
  })

await test("a model from initChatModel", async (t) => {
  const [engine, shop, provider] = [newEngine(t), newShop(), await startProvider(t)]
  const model = wrapChatModel(await initChatModel("openai:small", fields(provider)))
  await checkLoop({
    engine,
    shop,
    run: () => ways.invoke(createAgent({ model, tools: toolsOf(shop) })),
    asked: provider.take,
  })
})

await test("settings, tools and structured output identify a call", async (t) => {
  const [engine, provider] = [newEngine(t), await startProvider(t, () => ({ calls: [], text: `{"id":"7"}` }))]
  const model = (more) => wrapChatModel(new ChatOpenAI({ model: "small", ...fields(provider), ...more }))
  const variants = () => [
    model(),
    model({ temperature: 0.3 }),
    model({ model: "large" }),
    model().withConfig({ stop: ["x"] }),
    model().bindTools(toolsOf(newShop())),
    model().bindTools(toolsOf(newShop()).slice(1)),
    model().withStructuredOutput(schema),
    model().withStructuredOutput(schema.describe("An id"), { includeRaw: true }),
  ]
  const run = (variant) => engine.withTask("k", () => variant.invoke("Hi"))
  for (const index of variants().keys()) {
    const live = await run(variants()[index])
    const replayed = await run(variants()[index])
    assert.equal(provider.take(), 1, `variant ${index}`)
    assert.deepEqual(replayed.parsed ?? replayed.content ?? replayed, live.parsed ?? live.content ?? live)
  }
  assert.ok(model() instanceof ChatOpenAI)
})

await test("a stream is replayed as chunks, unless it was aborted or left", async (t) => {
  const engine = newEngine(t)
  const model = wrapChatModel(new FakeListChatModel({ responses: ["one", "two", "six", "ten"], sleep: 5 }))
  const read = (onChunk, options) =>
    engine.withTask("k", async () => {
      let whole
      try {
        for await (const chunk of await model.stream("Count", options)) {
          assert.ok(AIMessageChunk.isInstance(chunk))
          whole = whole?.concat(chunk) ?? chunk
          if (onChunk?.()) break
        }
      } catch (error) {
        assert.equal(error.name, "AbortError")
      }
      return whole.text
    })
  const abort = new AbortController()
  assert.equal(await read(() => abort.abort(), { signal: abort.signal }), "o")
  assert.equal(await read(() => true), "t")
  assert.deepEqual([await read(), await read()], ["six", "six"])
  assert.equal((await model.invoke("Count")).text, "ten")
})

await test("a hit carries its own call id, for a class, a ToolMessage and an artifact", async (t) => {
  const engine = newEngine(t)
  const ran = []
  class Stock extends StructuredTool {
    name = "stock"
    description = "Stock"
    schema = schema
    #left = "5 left"
    async _call() {
      ran.push("stock")
      return this.#left
    }
  }
  const message =
    (status) =>
    (_, { toolCall }) => {
      ran.push(status)
      return new ToolMessage({ content: status, status, tool_call_id: toolCall.id })
    }
  const originals = [
    new Stock(),
    tool(message("success"), { name: "success", schema }),
    tool(message("error"), { name: "error", schema }),
    tool(() => ["found", ran.push("artifact")], { name: "artifact", schema, responseFormat: "content_and_artifact" }),
  ]
  const tools = wrapTools(originals, Object.fromEntries(originals.map(({ name }) => [name, { kind: "read" }])), {
    partition: "ann",
    engine,
  })
  for (const each of tools) {
    const [first, second] = [await each.invoke(call(each.name, "a")), await each.invoke(call(each.name, "b"))]
    assert.deepEqual([first.tool_call_id, second.tool_call_id], ["a", "b"])
    assert.deepEqual([second.content, second.status, second.artifact], [first.content, first.status, first.artifact])
  }
  assert.deepEqual(ran, ["stock", "success", "error", "error", "artifact"])
  assert.ok(tools[0] instanceof Stock)
})

await test("an aborted write sees its signal, and is awaited, so it leaves no stale read and no doubt", async (t) => {
  const abort = new AbortController()
  const seen = []
  let left = 5
  async function sell(_input, { signal }) {
    abort.abort()
    // LangChain would have rejected by the next turn of the event loop.
    await setImmediate()
    seen.push(signal.aborted)
    return `${--left} left`
  }
  const [stock, write] = wrapTools(
    [tool(() => `${left} left`, { name: "stock", schema }), tool(sell, { name: "sell", schema })],
    { stock: { kind: "read" }, sell: { kind: "write", once: ({ id }) => id } },
    { partition: "ann", engine: newEngine(t) },
  )
  await write.invoke({ id: "7" }, { signal: abort.signal }).catch(() => {})
  assert.equal(await stock.invoke({ id: "7" }), "4 left")
  assert.equal(await write.invoke({ id: "7" }), "4 left")
  assert.deepEqual(seen, [true])
})

await test("a repeat comes back as a note, and a result compressed", async (t) => {
  const [engine, shop] = [newEngine(t), newShop()]
  shop.data.orders = rows
  const agent = createAgent({
    model: scripted(inTurn("orders", "orders")).model,
    tools: toolsOf(shop, { compress: true }),
  })
  const text = await engine.withSession(() => ways.invoke(agent), { onDuplicate: "throw" })
  const [, shown] = /^You already made this call.*?\n(.*)$/s.exec(text)
  assert.ok(shown.length < JSON.stringify(rows).length / 2)
  assert.deepEqual([JSON.parse(expandJson(shown)), shop.take()], [rows, ["orders"]])
})

for (const [entry, expected] of [
  [{ kind: "write", once: ({ id }) => id }, ["yes"]],
  [{ kind: "read" }, ["yes", "no"]],
])
  await test(`a ${entry.kind} that waits for a person`, async (t) => {
    const engine = newEngine(t)
    const answers = []
    const ask = tool(() => answers.push(interrupt("Sure?")), { name: "ask", schema })
    const tools = wrapTools([ask], { ask: entry }, { partition: "ann", engine })
    const agent = createAgent({ model: scripted(inTurn("ask")).model, tools, checkpointer: new MemorySaver() })
    for (const resume of ["yes", "no"]) {
      const thread = { configurable: { thread_id: resume } }
      if ((await agent.invoke(input(), thread)).__interrupt__) await agent.invoke(new Command({ resume }), thread)
    }
    assert.deepEqual(answers, expected)
  })
