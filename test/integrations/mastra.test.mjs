import assert from "node:assert/strict"
import { test } from "node:test"
import { createOpenAICompatible } from "@ai-sdk/openai-compatible"
import { Agent } from "@mastra/core/agent"
import { createTool, Tool } from "@mastra/core/tools"
import { tool, wrapLanguageModel } from "ai"
import { modelSteps, wrapTools } from "reprise/agents"
import { expandJson } from "reprise/compress"
import { z } from "zod"
import { checkLoop } from "./loop.mjs"
import { inTurn, newEngine, newShop, policy, rows, schema, startProvider } from "./support.mjs"

const toolOf = (id, execute, more) => createTool({ id, description: id, inputSchema: schema, execute, ...more })
const toolsOf = (shop, options, make = toolOf) =>
  wrapTools(
    Object.fromEntries(Object.keys(shop.data).map((name) => [name, make(name, () => shop.run(name))])),
    policy,
    { partition: "ann", ...options },
  )
const sdkTool = (description, execute) => tool({ description, inputSchema: schema, execute })

function agentOf(provider, tools) {
  const plain = createOpenAICompatible({ name: "local", baseURL: provider.url })("small")
  const model = wrapLanguageModel({ model: plain, middleware: modelSteps() })
  return new Agent({ id: "reporter", name: "Reporter", instructions: "Report.", model, tools })
}

for (const [way, make] of [
  ["generate", toolOf],
  ["stream", toolOf],
  ["generate", sdkTool],
])
  await test(`${way} records, replays and partly replays, with ${make.name}`, async (t) => {
    const [engine, shop, provider] = [newEngine(t), newShop(), await startProvider(t)]
    const run = async () => (await agentOf(provider, toolsOf(shop, {}, make))[way]("Report on 7")).text
    await checkLoop({ engine, shop, run, asked: provider.take })
  })

await test("a repeat comes back as a note, and a result compressed", async (t) => {
  const [engine, shop, provider] = [newEngine(t), newShop(), await startProvider(t, inTurn("orders", "orders"))]
  shop.data.orders = rows
  const agent = agentOf(provider, toolsOf(shop, { compress: true }))
  const { text, toolResults } = await engine.withSession(() => agent.generate("Report"), { onDuplicate: "throw" })
  assert.match(text, /^You already made this call/)
  const shown = text.slice(text.indexOf("\n") + 1)
  assert.ok(shown.length < JSON.stringify(rows).length / 2)
  assert.deepEqual(
    [JSON.parse(expandJson(shown)), shop.take(), toolResults[1].payload.result],
    [rows, ["orders"], rows],
  )
})

await test("input is transformed once", async (t) => {
  const [engine, provider] = [newEngine(t), await startProvider(t, inTurn("echo"))]
  const inputSchema = z.object({ id: z.string().transform((id) => `#${id}`) })
  const tools = wrapTools(
    { echo: toolOf("echo", ({ id }) => id, { inputSchema }) },
    { echo: { kind: "pure" } },
    { partition: "shared", engine },
  )
  assert.ok(tools.echo instanceof Tool)
  assert.equal((await agentOf(provider, tools).generate("Echo")).text, "#7")
})

await test("a validation error is not reused, and bad input leaves no write in doubt", async (t) => {
  let runs = 0
  const { stock, pay } = wrapTools(
    {
      stock: toolOf("get-stock", () => (++runs === 1 ? "many" : 5), { outputSchema: z.number() }),
      pay: toolOf("pay", () => "paid"),
    },
    { "get-stock": { kind: "read" }, pay: { kind: "write", writes: [], once: ({ id }) => String(id) } },
    { partition: "ann", engine: newEngine(t) },
  )
  assert.equal((await stock.execute({ id: "7" })).error, true)
  assert.deepEqual([await stock.execute({ id: "7" }), await stock.execute({ id: "7" }), runs], [5, 5, 2])
  assert.equal((await pay.execute({ id: 7 })).error, true)
  assert.equal(await pay.execute({ id: "7" }), "paid")
})

await test("a suspended write runs when it is resumed, once", async (t) => {
  let runs = 0
  const execute = (_, { agent }) => (agent.resumeData ? ++runs : agent.suspend({}))
  const { pay } = wrapTools(
    { pay: toolOf("pay", execute) },
    { pay: { kind: "write", once: ({ id }) => id } },
    { partition: "ann", engine: newEngine(t) },
  )
  const call = (resumeData) =>
    pay.execute({ id: "7" }, { agent: { toolCallId: "c", messages: [], suspend() {}, resumeData } })
  assert.deepEqual(
    [await call(), await call({ ok: true }), await call({ ok: true }), await call()],
    [undefined, 1, 1, 1],
  )
})
