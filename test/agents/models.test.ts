// The AI SDK middleware, called as the SDK calls it. test/integrations has the real packages.
import { modelSteps, wrapChatModel } from "reprise/agents"
import { expect, test } from "vitest"
import { describeStores } from "../support/stores.ts"
import { world } from "../support/tools.ts"

const model = { provider: "local", modelId: "small" }
const finish = {
  type: "finish",
  finishReason: { unified: "stop" },
  usage: { inputTokens: { total: 7 }, outputTokens: { total: 3 } },
}
const user = (...content) => ({ role: "user", content })
const hello = [user({ type: "text", text: "Hello" })]

function scripted(options = {}, content = [{ type: "text", text: "Hi" }]) {
  const middleware = modelSteps(options)
  const calls = []
  const generate = (prompt = hello) =>
    middleware.wrapGenerate({
      model,
      params: { prompt, headers: { authorization: "Bearer sk-very-secret" } },
      doGenerate: async () => {
        calls.push(prompt)
        return {
          ...finish,
          content,
          request: { body: prompt },
          response: { id: "r", headers: { "set-cookie": "very-secret" } },
        }
      },
    })
  return { middleware, calls, generate }
}

const turn = (ids, order, results = ["x", "y"]) => [
  ...hello,
  {
    role: "assistant",
    content: ids.map((id, i) => ({
      type: "tool-call",
      toolCallId: id,
      toolName: "get",
      input: { i },
      providerOptions: { p: { id } },
    })),
  },
  {
    role: "tool",
    content: order.map((i) => ({
      type: "tool-result",
      toolCallId: ids[i],
      toolName: "get",
      output: { type: "text", value: results[i] },
    })),
  },
]

describeStores("modelSteps", (store) => {
  test("outside a task the model is always asked", async () => {
    const { generate, calls } = scripted()
    await generate()
    await store.engine().withSession(() => generate().then(() => generate()))
    expect(calls).toHaveLength(3)
  })

  test.for(["transformRequestBody", "fetch"])(
    "a provider with its own %s is always asked, unless a version covers that",
    async (hook) => {
      const engine = store.engine({ onWarning: () => {} })
      let asked = 0
      const ask = (policy, options) =>
        engine.withTask("k", async () => {
          const { content } = await modelSteps(options).wrapGenerate({
            model: { ...model, config: { [hook]: (body) => ({ ...body, policy }) } },
            params: { prompt: hello },
            doGenerate: async () => ({ ...finish, content: [{ text: `${policy}, answer ${++asked}` }] }),
          })
          return content[0].text
        })
      expect([await ask("30 days"), await ask("14 days")]).toEqual(["30 days, answer 1", "14 days, answer 2"])
      await ask("7 days", { version: "7 days" })
      expect(await ask("7 days", { version: "7 days" })).toBe("7 days, answer 3")
    },
  )

  test("the function itself is middleware too, for those who forget to call it", async () => {
    const { wrapGenerate } = modelSteps
    const ask = (text) =>
      wrapGenerate({ model, params: { prompt: hello }, doGenerate: async () => ({ ...finish, content: [{ text }] }) })
    await store.engine().withTask("k", () => ask("first"))
    expect(await store.engine().withTask("k", () => ask("second"))).toMatchObject({ content: [{ text: "first" }] })
  })

  test.each([
    ["commits", () => {}],
    ["fails later", () => Promise.reject(new Error("later"))],
  ])(
    "an answer that took a second try is replayed, and its write not reworded, after a run that %s",
    async (_, end) => {
      const engine = store.engine()
      const sent = []
      const send = engine.tool({ name: "send", kind: "write", once: "task" }, (text) => sent.push(text))
      let asked = 0
      const doGenerate = async () => {
        if (++asked === 1) throw new Error("429")
        return { ...finish, content: [{ text: `wording ${asked}` }] }
      }
      const ask = () => modelSteps().wrapGenerate({ model, params: { prompt: hello }, doGenerate })
      // The second question is the same as the first, and has an answer of its own.
      const body = async () => {
        for (const { content } of [await ask().catch(ask), await ask()]) await send(content[0].text)
      }
      await engine.withTask("k", () => body().then(end)).catch((error) => expect(error.message).toBe("later"))
      await engine.withTask("k", body)
      expect(await engine.withTask("k", (task) => body().then(() => task.cached))).toBe(true)
      expect([asked, sent]).toEqual([3, ["wording 2", "wording 3"]])
    },
  )

  test("ids and the order of finishing are no part of a prompt, but which call gave which result is", async () => {
    const [engine, { generate, calls }] = [store.engine(), scripted()]
    const asked = (prompt) => engine.withTask("k", () => generate(prompt)).then(() => calls.length)
    expect(await asked(turn(["a", "b"], [0, 1]))).toBe(1)
    expect(await asked(turn(["d", "c"], [1, 0]))).toBe(1)
    expect(await asked(turn(["a", "b"], [1, 0], ["y", "x"]))).toBe(2)
    const file = (...bytes) => [user({ type: "file", data: Uint8Array.from(bytes) })]
    expect([await asked(file(1)), await asked(file(1)), await asked(file(2))]).toEqual([3, 3, 4])
  })

  test("the prompt and the HTTP exchange reach the first caller and no table", async () => {
    const [engine, { generate }] = [store.engine(), scripted()]
    const prompt = [user({ type: "text", text: "My password is very-secret" })]
    expect(await engine.withTask("k", () => generate(prompt))).toMatchObject({ request: { body: prompt } })
    expect(await engine.withTask("k", () => generate(prompt))).toMatchObject({
      content: [{ text: "Hi" }],
      response: { id: "r" },
    })
    const rows = await store.sql("select tool, args, result from reprise.steps where namespace = $1", [store.namespace])
    expect(rows).toMatchObject([{ tool: "model:small" }])
    expect(JSON.stringify(rows)).not.toContain("very-secret")
    expect((await engine.stats()).total).toMatchObject({ savedInputTokens: 7, savedOutputTokens: 3 })
  })

  test.each([
    [[], 2, 2],
    [["search"], 1, 1],
  ])("a hosted tool is a write to everything unless hostedReads is %j", async (hostedReads, asked, reads) => {
    const engine = store.engine()
    const { get, ran } = world(engine)
    const { generate, calls } = scripted({ hostedReads }, [
      { type: "tool-call", toolName: "search", providerExecuted: true },
    ])
    await get("a")
    for (const _ of [1, 2]) await engine.withTask("k", () => generate())
    await get("a")
    expect([calls.length, ran.length]).toEqual([asked, reads])
  })

  test("text streams at once, a tool call only after the answer is a finished step, and a cancel reaches the provider", async () => {
    const { middleware } = scripted()
    let provider
    let isCancelled = false
    const doStream = async () => ({
      stream: new ReadableStream({ start: (out) => void (provider = out), cancel: () => void (isCancelled = true) }),
    })
    const open = async () =>
      (await middleware.wrapStream({ model, params: { prompt: hello }, doStream })).stream.getReader()
    await store.engine().withTask("k", async (task) => {
      const reader = await open()
      provider.enqueue({ type: "text-delta" })
      expect((await reader.read()).value.type).toBe("text-delta")
      provider.enqueue({ type: "tool-call" })
      const next = reader.read().then(({ value }) => [value.type, task.steps[0].result?.length])
      await new Promise(setImmediate)
      provider.enqueue(finish)
      provider.close()
      expect(await next).toEqual(["tool-call", 3])

      const second = await open()
      provider.enqueue({ type: "text-delta" })
      await second.read()
      await second.cancel()
      await expect.poll(() => isCancelled).toBe(true)
    })
  })
})

test("bad options and a model of another kind are refused at once", () => {
  expect(() => modelSteps({ ttl: 300 })).toThrow("ttl")
  expect(() => modelSteps({ hosted: [] })).toThrow("hosted is not an option")
  expect(() => modelSteps({ hostedReads: "search" })).toThrow("must be an array")
  expect(() => wrapChatModel(model)).toThrow("use modelSteps()")
})
