// A model call is replayed for the same request, and for no other. The provider answers with what it was sent.
import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import { json } from "node:stream/consumers"
import { test } from "node:test"
import { createOpenAICompatible } from "@ai-sdk/openai-compatible"
import { ChatAnthropic } from "@langchain/anthropic"
import { ChatGoogleGenerativeAI } from "@langchain/google-genai"
import { ChatOpenAI } from "@langchain/openai"
import { defaultSettingsMiddleware, generateText, wrapLanguageModel } from "ai"
import { modelSteps, wrapChatModel } from "reprise/agents"
import { listen, newEngine } from "./support.mjs"

async function startEcho(t) {
  const echo = { calls: 0 }
  echo.url = await listen(t, async (request, response) => {
    echo.calls++
    const text = JSON.stringify([request.url, request.headers["x-beta"], await json(request)])
    const answer = request.url.includes("/messages")
      ? { role: "assistant", content: [{ type: "text", text }], usage: { input_tokens: 1, output_tokens: 1 } }
      : request.url.includes("generateContent")
        ? { candidates: [{ content: { role: "model", parts: [{ text }] }, finishReason: "STOP" }] }
        : { choices: [{ index: 0, finish_reason: "stop", message: { role: "assistant", content: text } }] }
    response.setHeader("content-type", "application/json").end(JSON.stringify(answer))
  })
  return echo
}

const apiKey = () => `sk-${randomUUID()}`
const beta = (value) => ({ "x-beta": value, "x-request-id": randomUUID() })
const context = (content) => ({
  transformParams: ({ params }) => ({ ...params, prompt: [{ role: "system", content }, ...params.prompt] }),
})

async function aiSdk(baseURL, options, middleware = modelSteps()) {
  const provider = createOpenAICompatible({ name: "llm", baseURL, apiKey: apiKey(), ...options })
  return (await generateText({ model: wrapLanguageModel({ model: provider("small"), middleware }), prompt: "Hi" })).text
}
const invoke = async (model, options) => (await wrapChatModel(model).invoke("Hi", options)).text
const openAi = (baseURL, configuration, fields) =>
  new ChatOpenAI({ model: "small", apiKey: apiKey(), configuration: { baseURL, ...configuration }, ...fields })
const anthropic = (baseURL, options) =>
  new ChatAnthropic({ model: "claude-sonnet-4-5", apiKey: apiKey(), clientOptions: { baseURL, ...options } })
const gemini = (baseUrl, fields) =>
  new ChatGoogleGenerativeAI({ model: "gemini-2.5-flash", apiKey: apiKey(), baseUrl, ...fields })

/** Each makes a new model with a new API key, and puts `value` somewhere in its request. */
const settings = {
  "AI SDK: middleware before": (url, value) => aiSdk(url, {}, [context(value), modelSteps()]),
  "AI SDK: base URL": (url, value) => aiSdk(`${url}/${value}`),
  "AI SDK: query": (url, value) => aiSdk(url, { queryParams: { value } }),
  "AI SDK: provider's header": (url, value) => aiSdk(url, { headers: beta(value) }),
  "ChatOpenAI: base URL": (url, value) => invoke(openAi(`${url}/${value}`)),
  "ChatOpenAI: header": (url, value) => invoke(openAi(url, { defaultHeaders: beta(value) })),
  "ChatOpenAI: query": (url, value) => invoke(openAi(url, { defaultQuery: { value } })),
  "ChatOpenAI: modelKwargs": (url, value) => invoke(openAi(url, {}, { modelKwargs: { token: value } })),
  "ChatOpenAI: a call's query": (url, value) => invoke(openAi(url), { options: { query: { value } } }),
  "ChatAnthropic: base URL": (url, value) => invoke(anthropic(`${url}/${value}`)),
  "ChatAnthropic: header": (url, value) => invoke(anthropic(url, { defaultHeaders: beta(value) })),
  "Gemini: base URL": (url, value) => invoke(gemini(`${url}/${value}`)),
  "Gemini: header": (url, value) => invoke(gemini(url, { customHeaders: beta(value) })),
  "Gemini: safety settings": (url, value) =>
    invoke(gemini(url, { safetySettings: [{ category: "HARM_CATEGORY_HARASSMENT", threshold: value }] })),
  "Gemini: cached content": (baseUrl, name) => {
    const model = gemini(baseUrl)
    model.useCachedContent({ name, model: "models/gemini-2.5-flash", contents: [] }, {}, { baseUrl })
    return invoke(model)
  },
}

for (const [name, ask] of Object.entries(settings))
  await test(name, async (t) => {
    const [engine, echo] = [newEngine(t), await startEcho(t)]
    for (const value of ["first", "first", "second", "second"])
      assert.match(await engine.withTask("k", () => ask(echo.url, value)), new RegExp(value))
    assert.equal(echo.calls, 2)
  })

for (const [name, modelFor] of Object.entries({ openAi, anthropic, gemini }))
  await test(`${name}: a model that has been used is still the same model`, async (t) => {
    const [engine, echo] = [newEngine(t), await startEcho(t)]
    const model = modelFor(echo.url)
    for (const _ of [1, 2, 3]) await engine.withTask("k", () => invoke(model))
    assert.equal(echo.calls, 1)
  })

const ownFetch = {
  "AI SDK": (url, fetch, options) => aiSdk(url, { fetch }, modelSteps(options)),
  ChatOpenAI: async (url, fetch, options) => (await wrapChatModel(openAi(url, { fetch }), options).invoke("Hi")).text,
  ChatAnthropic: async (url, fetch, options) =>
    (await wrapChatModel(anthropic(url, { fetch }), options).invoke("Hi")).text,
}
for (const [name, ask] of Object.entries(ownFetch))
  await test(`${name}: a client with its own fetch is always asked, unless a version covers that`, async (t) => {
    const warnings = []
    const [engine, echo] = [newEngine(t, warnings), await startEcho(t)]
    const adding = (value) => (url, init) => fetch(url, { ...init, body: init.body.replace("Hi", value) })
    for (const [value, options] of [["first"], ["second"], ["third", { version: 3 }], ["third", { version: 3 }]])
      assert.match(await engine.withTask("k", () => ask(echo.url, adding(value), options)), new RegExp(value))
    assert.equal(echo.calls, 3)
    assert.match(warnings.pop(), /has its own `fetch`/)
  })

const after = {
  "a retrieved context": context,
  "default settings": (value) => defaultSettingsMiddleware({ settings: { stopSequences: [value] } }),
}
for (const [name, middleware] of Object.entries(after))
  await test(`AI SDK: with ${name} after modelSteps(), the model is asked and a warning says why`, async (t) => {
    const warnings = []
    const [engine, echo] = [newEngine(t, warnings), await startEcho(t)]
    for (const value of ["first", "second"])
      assert.match(
        await engine.withTask("k", () => aiSdk(echo.url, {}, [modelSteps(), middleware(value)])),
        new RegExp(value),
      )
    assert.match(warnings.pop(), /Put modelSteps\(\) last/)
  })
