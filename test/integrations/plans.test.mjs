// Planned turns, with real frameworks and a scripted model behind a local server.
import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import { test } from "node:test"
import { createOpenAICompatible } from "@ai-sdk/openai-compatible"
import { tool as langChainTool } from "@langchain/core/tools"
import { ChatOpenAI } from "@langchain/openai"
import { generateText, stepCountIs, streamText, tool, wrapLanguageModel } from "ai"
import { createAgent } from "langchain"
import { taskKeyFor } from "reprise"
import { modelSteps, wrapChatModel, wrapTools } from "reprise/agents"
import { z } from "zod"
import { newEngine, startProvider } from "./support.mjs"

const weekBefore = (day) => new Date(Date.parse(day) - 7 * 86_400_000).toISOString().slice(0, 10)
const call = (name, args) => ({ id: `call_${randomUUID()}`, name, args })

const work = {
  shop: ({ name }) => ({ id: `S${name.length}${name[0]}`, status: name === "closed" ? "closed" : "open" }),
  sales: ({ id }) => ({ top: [1, 2].map((n) => ({ sku: `${id}x${n}` })) }),
  stock: ({ sku }) => ({ left: sku.length }),
  notes: ({ query }) => ({ found: query.length }),
  closure: () => ({ until: "May" }),
  send: () => ({ sent: true }),
}

/** Four turns of reads, a write and an answer. A closed shop takes another path. */
function model(texts, { messages }) {
  const [, name, day] = /on (\w+) for (\S+)/.exec(
    JSON.stringify(messages.find(({ role }) => role === "user").content).replace(/["\]}]/g, " "),
  )
  const [shop, sales, ...rest] = texts.map((text) => JSON.parse(text))
  const turns =
    shop?.status === "closed"
      ? [null, () => [call("closure", { id: shop.id })]]
      : [
          () => [call("shop", { name })],
          () => [call("sales", { id: shop.id, from: weekBefore(day), to: day })],
          () => sales.top.map(({ sku }) => call("stock", { sku })),
          () => [call("notes", { query: `complaints about ${name}` })],
          () => [call("send", { text: `${name} ${day}: ${JSON.stringify(rest)}` })],
        ]
  const calls = turns[messages.filter(({ role }) => role === "assistant").length]?.() ?? []
  return { calls, text: calls.length > 0 ? "" : `Done with ${name}: ${texts.join(" ")}` }
}

const schema = z.object(
  Object.fromEntries(
    ["name", "id", "from", "to", "sku", "query", "text"].map((field) => [field, z.string().optional()]),
  ),
)
const usual = {
  ...Object.fromEntries(Object.keys(work).map((name) => [name, { kind: "read", reads: [name] }])),
  send: { kind: "write", writes: [], once: "task" },
}

const aiSdk = (ask) => (url, run, plan, policy) => {
  const tools = Object.fromEntries(
    Object.keys(work).map((name) => [name, tool({ inputSchema: schema, execute: (input) => run(name, input) })]),
  )
  const model = wrapLanguageModel({
    model: createOpenAICompatible({ name: "local", baseURL: url, includeUsage: true })("scripted"),
    middleware: modelSteps({ plan }),
  })
  const options = { model, tools: wrapTools(tools, policy, { partition: "ann" }), stopWhen: stepCountIs(9) }
  return (prompt) => ask({ ...options, prompt })
}

const langChain = (ask) => (url, run, plan, policy) => {
  const tools = Object.keys(work).map((name) => langChainTool((input) => run(name, input), { name, schema }))
  const model = wrapChatModel(new ChatOpenAI({ model: "scripted", apiKey: "none", configuration: { baseURL: url } }), {
    plan,
  })
  const agent = createAgent({ model, tools: wrapTools(tools, policy, { partition: "ann" }) })
  return (content) => ask(agent, { messages: [{ role: "user", content }] })
}

const ways = {
  generateText: aiSdk(async (options) => (await generateText(options)).text),
  streamText: aiSdk((options) => streamText(options).text),
  "LangChain's invoke": langChain(async (agent, input) => (await agent.invoke(input)).messages.at(-1).text),
  "LangChain's stream": langChain(async (agent, input) => {
    let text = ""
    for await (const [chunk] of await agent.stream(input, { streamMode: "messages" }))
      if (chunk.type === "ai") text += chunk.text
    return text
  }),
  "LangChain's events": langChain(async (agent, input) => {
    let text = ""
    for await (const message of (await agent.streamEvents(input, { version: "v3" })).messages)
      text += await message.text
    return text
  }),
}

async function setUp(t, way, { plan = true, answer = model } = {}) {
  const [engine, provider] = [newEngine(t), await startProvider(t, answer)]
  const ran = []
  const failing = new Set()
  const runTool = (name, input) => {
    ran.push([name, input])
    if (failing.has(name)) throw new Error("The service is down.")
    return work[name](input)
  }
  const agentWith = (policy) => way(provider.url, runTool, plan, policy)
  const standard = agentWith(usual)
  async function report(name, day, { verb = "Report", agent = standard, options } = {}) {
    const body = async (task) => ({ text: await agent(`${verb} on ${name} for ${day}`), task })
    const { text, task } = await engine.withTask(taskKeyFor("report", name, day), body, options)
    const turns = task.steps.filter(({ tool }) => tool.startsWith("model:")).map(({ source }) => source)
    return { text, turns, task, asked: provider.take(), ran: ran.splice(0) }
  }
  const train = async (options) => {
    for (const [n, name] of ["harbour", "market", "uptown"].entries())
      assert.equal((await report(name, `2027-01-0${n + 1}`, { options })).asked, 6)
  }
  return { engine, report, train, failing, agentWith }
}

for (const [name, way] of Object.entries(ways))
  await test(`${name} asks the model twice instead of six times, for the same write and answer`, async (t) => {
    const { engine, report, train } = await setUp(t, way)
    await train()
    const planned = await report("riverside", "2027-03-02")
    const plain = await (await setUp(t, way, { plan: false })).report("riverside", "2027-03-02")
    assert.deepEqual([planned.asked, plain.asked], [2, 6])
    assert.deepEqual(planned.turns, ["plan", "plan", "plan", "plan", "live", "live"])
    assert.deepEqual([planned.text, planned.ran], [plain.text, plain.ran])
    assert.match(planned.text, /^Done with riverside/)
    const { plans } = await engine.stats()
    assert.deepEqual([plans.plannedTurns, plans.savedInputTokens], [4, 400])

    const again = await report("riverside", "2027-03-02")
    assert.deepEqual([again.asked, again.text, again.ran], [0, planned.text, []])

    const other = await report("closed", "2027-03-03")
    assert.deepEqual(
      [other.turns, other.ran.map(([name]) => name)],
      [
        ["plan", "live", "live"],
        ["shop", "closure"],
      ],
    )
    assert.equal((await report("lakeside", "2027-03-04")).asked, 2)
  })

await test("another prompt template starts a new plan", async (t) => {
  const { report, train } = await setUp(t, ways.generateText)
  await train()
  assert.equal((await report("riverside", "2027-03-02", { verb: "Audit" })).asked, 6)
})

await test("the model is asked after a read has failed", async (t) => {
  const answer = (texts, body) =>
    texts.some((text) => text.includes("down")) ? { calls: [], text: "Sorry." } : model(texts, body)
  for (const way of [ways.generateText, ways["LangChain's invoke"]]) {
    const { report, train, failing } = await setUp(t, way, { answer })
    await train()
    failing.add("sales")
    const { turns, text } = await report("riverside", "2027-03-02")
    assert.deepEqual([turns, text], [["plan", "plan", "live"], "Sorry."])
  }
})

await test("a turn with words of its own is left to the model", async (t) => {
  const answer = (texts, body) => ({ ...model(texts, body), ...(texts.length === 1 && { text: "Let me look." }) })
  const { report, train } = await setUp(t, ways.generateText, { answer })
  await train()
  assert.deepEqual((await report("riverside", "2027-03-02")).turns.slice(0, 3), ["plan", "live", "plan"])
})

await test("every tenth planned turn goes to the model, and is dropped if the model does otherwise", async (t) => {
  let hasChanged = false
  const answer = (texts, body) =>
    hasChanged && texts.length === 4
      ? { calls: [call("notes", { query: randomUUID() })], text: "" }
      : model(texts, body)
  const { report, train } = await setUp(t, ways.generateText, { answer })
  await train()
  hasChanged = true
  const asked = []
  for (let day = 10; day < 22; day++) asked.push((await report(`shop${day}`, `2027-03-${day}`)).asked)
  assert.deepEqual(asked, [...Array(9).fill(2), 6, 3, 3])
})

await test("the AI SDK's tools are read ahead while the model thinks", async (t) => {
  for (const way of [ways.generateText, ways.streamText]) {
    const { report, train } = await setUp(t, way, { plan: false })
    await train({ plan: true })
    const { task, ran } = await report("riverside", "2027-03-02", { options: { plan: true } })
    assert.deepEqual(
      task.steps.filter(({ ahead }) => ahead).map(({ tool }) => tool),
      ["shop", "sales", "stock", "stock", "notes"],
    )
    assert.equal(ran.length, 6)
  }
})

// This comes last, because a name that has been a write in a process is never planned there again.
await test("a tool that has become a write is not called from the plan", async (t) => {
  const { report, train, agentWith } = await setUp(t, ways.generateText)
  await train()
  const agent = agentWith({ ...usual, notes: { kind: "write", once: false, writes: [] } })
  assert.deepEqual((await report("riverside", "2027-03-02", { agent })).turns.slice(2, 4), ["plan", "live"])
})
