import assert from "node:assert/strict"
import { test } from "node:test"
import { Agent, OpenAIProvider, Runner, tool, webSearchTool } from "@openai/agents"
import { wrapTools } from "reprise/agents"
import { expandJson } from "reprise/compress"
import { inTurn, newEngine, newShop, policy, report, rows, schema, startProvider } from "./support.mjs"

const toolOf = (name, execute, more) => tool({ name, description: name, parameters: schema, execute, ...more })
const toolsOf = (shop, options) =>
  wrapTools(
    Object.keys(shop.data).map((name) => toolOf(name, () => shop.run(name))),
    policy,
    { partition: "ann", ...options },
  )

async function ask(provider, tools, context) {
  const modelProvider = new OpenAIProvider({ baseURL: provider.url, apiKey: "none", useResponses: false })
  const runner = new Runner({ modelProvider, tracingDisabled: true })
  return (await runner.run(new Agent({ name: "Reporter", model: "small", tools }), "Report on 7", { context }))
    .finalOutput
}

await test("tools are replayed until a write, and kept apart by the run's context", async (t) => {
  const [engine, shop, provider] = [newEngine(t), newShop(), await startProvider(t)]
  const tools = toolsOf(shop, { partition: ({ context }) => context.user })
  const expect = async (user, ran) => {
    assert.equal(await engine.withTask("k", () => ask(provider, tools, { user })), report(shop))
    assert.deepEqual(shop.take(), ran)
  }
  await expect("ann", ["orders", "price", "stock"])
  await expect("ann", [])
  shop.data.price = { cents: 1 }
  await engine.invalidate("price")
  await expect("ann", ["price"])
  await expect("bob", ["orders", "price", "stock"])
})

const handlers = {
  "the default message": {},
  "an errorFunction's text": { errorFunction: () => "Out of order" },
  "an errorFunction's text, with a time limit": { errorFunction: () => "Out of order", timeoutMs: 5000 },
}
for (const [name, more] of Object.entries(handlers)) {
  await test(`${name} is not reused`, async (t) => {
    const [engine, provider] = [newEngine(t), await startProvider(t, inTurn("stock"))]
    let runs = 0
    const stock = toolOf("stock", () => (++runs < 3 ? Promise.reject(new Error("down")) : "5 left"), more)
    const tools = wrapTools([stock], { stock: { kind: "read" } }, { partition: "ann", engine })
    assert.notEqual(await tools[0].invoke({}, `{"id":"7"}`), "5 left")
    assert.notEqual(await ask(provider, tools), "5 left")
    assert.deepEqual([await ask(provider, tools), await ask(provider, tools), runs], ["5 left", "5 left", 3])
  })

  await test(`a write that failed with ${name} is in doubt, unless its input was refused`, async (t) => {
    const warnings = []
    const engine = newEngine(t, warnings)
    let args = { id: 7 }
    const provider = await startProvider(t, (results) =>
      results[0] ? { calls: [], text: results[0] } : { calls: [{ id: "c", name: "pay", args }], text: "" },
    )
    let runs = 0
    const pay = toolOf("pay", () => Promise.reject(new Error(`timeout ${++runs}`)), more)
    const tools = wrapTools(
      [pay],
      { pay: { kind: "write", once: ({ id }) => String(id) } },
      { partition: "ann", engine },
    )
    await ask(provider, tools)
    args = { id: "7" }
    await ask(provider, tools)
    await assert.rejects(ask(provider, tools), /may or may not have taken effect/)
    assert.equal(runs, 1)
    assert.match(warnings.pop(), /reprise resolve/)
  })
}

await test("a repeat comes back as a note, and a result compressed", async (t) => {
  const [engine, shop, provider] = [newEngine(t), newShop(), await startProvider(t, inTurn("orders", "orders"))]
  shop.data.orders = rows
  const text = await engine.withSession(() => ask(provider, toolsOf(shop, { compress: true })), {
    onDuplicate: "throw",
  })
  const [, shown] = /^You already made this call.*?\n(.*)$/s.exec(text)
  assert.ok(shown.length < JSON.stringify(rows).length / 2)
  assert.deepEqual([JSON.parse(expandJson(shown)), shop.take()], [rows, ["orders"]])
})

await test("a hosted tool passes through, and approval is still asked for", async (t) => {
  const [engine, provider, search] = [newEngine(t), await startProvider(t, inTurn("pay")), webSearchTool()]
  let runs = 0
  const [hosted, pay] = wrapTools([search, toolOf("pay", () => ++runs, { needsApproval: true })], {}, { engine })
  assert.equal(hosted, search)
  await ask(provider, [pay])
  assert.deepEqual([runs, provider.take()], [0, 1])
})
