// OpenAI Agents: a sub-agent whose refund needs a person's approval, and tools in namespaces.
import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import { test } from "node:test"
import { Agent, OpenAIProvider, RunContext, Runner, RunState, tool, toolNamespace } from "@openai/agents"
import { wrapTools } from "reprise/agents"
import { z } from "zod"
import { newEngine, schema, startProvider } from "./support.mjs"

/** The outer model calls `billing`, and the inner one `refund`, `turns` times. Each then repeats its last result. */
async function newShop(t, { asTool, agent, needsApproval = true, turns = 1 } = {}) {
  const provider = await startProvider(t, (results, { model }) => {
    const [name, args] = model === "outer" ? ["billing", { input: "Refund 7" }] : ["refund", { id: "7" }]
    return results.length < (model === "outer" ? 1 : turns)
      ? { calls: [{ id: `call_${randomUUID()}`, name, args }], text: "" }
      : { calls: [], text: results.at(-1) }
  })
  const modelProvider = new OpenAIProvider({ baseURL: provider.url, apiKey: "none", useResponses: false })
  const shop = { refunds: 0, runner: new Runner({ modelProvider, tracingDisabled: true }) }
  const execute = () => `refund ${++shop.refunds}`
  const refund = tool({ name: "refund", description: "Refund", parameters: schema, needsApproval, execute })
  const billing = new Agent({ name: "Billing", model: "inner", tools: [refund], ...agent })
  shop.billing = () => billing.asTool({ toolName: "billing", toolDescription: "Billing", ...asTool })
  shop.agentWith = (tools) => new Agent({ name: "Shop", model: "outer", tools })
  return shop
}

const policies = {
  "no policy": undefined,
  "a read": { kind: "read" },
  'once: "task"': { kind: "write", once: "task" },
  "a business key": { kind: "write", once: ({ input }) => input },
}
const variants = {
  "": {},
  ", an extractor": { asTool: { customOutputExtractor: (result) => result.finalOutput ?? "Nothing yet" } },
  ", parameters and two approvals": { asTool: { parameters: z.object({ input: z.string() }) }, turns: 2 },
  ", a context of its own": { asTool: { runOptions: { context: {} } } },
}

for (const [name, billing] of Object.entries(policies))
  for (const [variant, options] of Object.entries(variants))
    await test(`an approved refund runs, from a saved state: ${name}${variant}`, async (t) => {
      const [engine, shop, { turns = 1 }] = [newEngine(t), await newShop(t, options), options]
      // Each request builds its agent anew, as another process would.
      const request = (saved) =>
        engine.withTask("k", async () => {
          const agent = shop.agentWith(wrapTools([shop.billing()], { billing }, { partition: "ann" }))
          const state = saved && (await RunState.fromString(agent, saved))
          for (const each of state?.getInterruptions() ?? []) state.approve(each)
          return shop.runner.run(agent, state ?? "Refund 7")
        })
      // A request that nobody answers must not keep the next one from asking.
      await request()
      let result = await request()
      for (let approved = 0; approved < turns; approved++) {
        assert.deepEqual([result.interruptions.length, shop.refunds], [1, approved])
        result = await request(result.state.toString())
      }
      assert.deepEqual([result.finalOutput, shop.refunds], [`refund ${turns}`, turns])
      // A write is done. Anything else asks the person again.
      assert.equal((await request()).interruptions.length, billing?.once ? 0 : 1)
    })

for (const [name, agent] of Object.entries({
  answers: {},
  "stops at its tool": { toolUseBehavior: "stop_on_first_tool" },
}))
  for (const billing of [policies["a read"], policies["a business key"]])
    await test(`a sub-agent that ${name} without waiting is reused as a ${billing.kind}`, async (t) => {
      const [engine, shop] = [newEngine(t), await newShop(t, { agent, needsApproval: false })]
      const outer = shop.agentWith(wrapTools([shop.billing()], { billing }, { partition: "ann", engine }))
      for (const _ of [1, 2]) assert.equal((await shop.runner.run(outer, "Refund 7")).finalOutput, "refund 1")
    })

await test("one sub-agent that is wrapped for two users keeps them apart", async (t) => {
  const warnings = []
  const [engine, shop] = [newEngine(t, warnings), await newShop(t, { needsApproval: false })]
  const billing = shop.billing()
  const [ann, bob] = ["ann", "bob"].map((partition) =>
    shop.agentWith(wrapTools([billing], { billing: { kind: "read" } }, { partition, engine })),
  )
  const answers = []
  for (const agent of [ann, bob, ann, bob]) answers.push((await shop.runner.run(agent, "Refund 7")).finalOutput)
  assert.deepEqual(answers, ["refund 1", "refund 2", "refund 1", "refund 2"])
  assert.match(warnings.pop(), /asTool\(\) anew/)
})

await test("tools of one name in two namespaces share nothing, however they are wrapped", async (t) => {
  let runs = 0
  const lookup = (name) =>
    tool({ name: "lookup", description: "Look up", parameters: schema, execute: () => `${name} ${++runs}` })
  const inside = (name, tools) => toolNamespace({ name, description: name, tools })
  const [names, read] = [["crm", "billing"], { kind: "read" }]
  const ways = [
    (wrap) => names.flatMap((name) => wrap(inside(name, [lookup(name)]), { lookup: read })),
    (wrap) => names.flatMap((name) => inside(name, wrap([lookup(name)], { lookup: read }))),
    (wrap) =>
      wrap(
        names.flatMap((name) => inside(name, [lookup(name)])),
        { "crm.lookup": read, "billing.lookup": read },
      ),
  ]
  for (const way of ways) {
    runs = 0
    const engine = newEngine(t)
    const tools = way((tools, policy) => wrapTools(tools, policy, { partition: "ann", engine }))
    const answers = []
    for (const each of [...tools, ...tools]) answers.push(await each.invoke(new RunContext(), `{"id":"7"}`, {}))
    assert.deepEqual(answers, ["crm 1", "billing 2", "crm 1", "billing 2"])
  }
  const both = names.flatMap((name) => inside(name, [lookup(name)]))
  assert.throws(() => wrapTools(both, { lookup: read }, { partition: "ann" }), /crm\.lookup, billing\.lookup/)
})
