// A shop, an agent's script for it, and a provider that speaks OpenAI's chat protocol on a local port.
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { readFileSync } from "node:fs"
import { createServer } from "node:http"
import { json } from "node:stream/consumers"
import { setInterval } from "node:timers/promises"
import { createEngine } from "reprise"
import { z } from "zod"

export const databaseUrl = process.env.REPRISE_TEST_DATABASE_URL
if (!databaseUrl) throw new Error("Set REPRISE_TEST_DATABASE_URL, or run `.ci/run 50-agents`.")

/** An engine in a namespace of its own. A warning that the test leaves in `warnings` fails it. */
export function newEngine(t, warnings = []) {
  const engine = createEngine({ databaseUrl, namespace: randomUUID(), onWarning: (text) => warnings.push(text) })
  t.after(async () => {
    await engine.close()
    if (warnings.length > 0) throw new Error(warnings.join("\n"))
  })
  return engine
}

/** Polls until `check` gives something truthy. */
export async function until(check) {
  for await (const _ of setInterval(10)) if (await check()) return
}

export const schema = z.object({ id: z.string() })
const read = (space) => ({ kind: "read", reads: ({ id }) => [`${space}/${id}`] })
export const policy = { orders: read("orders"), stock: read("stock"), price: read("price") }

/** `take()` returns what has run since the last time. */
export function newShop() {
  const ran = []
  const [waits, opens] = [new Map(), new Map()]
  const shop = {
    data: { orders: { open: 2 }, stock: { left: 5 }, price: { cents: 900 } },
    ran,
    take: () => ran.splice(0).toSorted((a, b) => a.localeCompare(b)),
    /** Holds up the next call of `last` until `first` has been called. */
    finishInOrder: (first, last) => waits.set(last, new Promise((open) => opens.set(first, open))),
    async run(name) {
      ran.push(name)
      const wait = waits.get(name)
      waits.delete(name)
      await wait
      opens.get(name)?.()
      return shop.data[name]
    },
  }
  return shop
}

/** Two calls at once, then a third, then an answer made of the results. Ids are random, as a provider's are. */
export function script(results) {
  const calls = { 0: ["orders", "stock"], 2: ["price"] }[results.length] ?? []
  return {
    calls: calls.map((name) => ({ id: `call_${randomUUID()}`, name, args: { id: "7" } })),
    text: calls.length > 0 ? "" : `Report: ${results.toSorted((a, b) => a.localeCompare(b)).join(" ")}`,
  }
}

export const report = (shop) => script(Object.values(shop.data).map((value) => JSON.stringify(value))).text

/** A script that makes these calls, one a turn, and then repeats the last result. */
export const inTurn =
  (...names) =>
  (results) =>
    results.length < names.length
      ? { calls: [{ id: `call_${randomUUID()}`, name: names[results.length], args: { id: "7" } }], text: "" }
      : { calls: [], text: results.at(-1) }

export const rows = Array.from({ length: 40 }, (_, i) => ({ order_id: `o-${i}`, status: "open", total_cents: i * 100 }))

/** Serves on a local port until the test ends, and returns the origin. */
export async function listen(t, handler) {
  const server = createServer(handler)
  // Unreferenced, because a clean-up that fails skips the later ones, and the run would then hang.
  await once(server.listen(0, "127.0.0.1").unref(), "listening")
  t.after(() => server.close().closeAllConnections())
  return `http://127.0.0.1:${server.address().port}`
}

/** Each answer costs 100 tokens in and 10 out. The stream of one that `isCut` closes without a finish. */
export async function startProvider(t, answer = script) {
  const requests = []
  const origin = await listen(t, async (request, response) => {
    const body = await json(request)
    requests.push(body)
    const textOf = ({ content }) => (typeof content === "string" ? content : content.map((part) => part.text).join(""))
    const { calls, text, isCut } = answer(body.messages.filter(({ role }) => role === "tool").map(textOf), body)
    const toolCalls = calls.map(({ id, name, args }, index) => ({
      index,
      id,
      type: "function",
      function: { name, arguments: JSON.stringify(args) },
    }))
    const head = { id: `chatcmpl-${randomUUID()}`, created: Math.floor(Date.now() / 1000), model: body.model }
    const usage = { prompt_tokens: 100, completion_tokens: 10, total_tokens: 110 }
    const end = { index: 0, finish_reason: calls.length > 0 ? "tool_calls" : "stop" }
    response.setHeader("set-cookie", "session=provider-cookie")
    response.setHeader("content-type", body.stream ? "text/event-stream" : "application/json")
    if (!body.stream) {
      const message = { role: "assistant", content: text, tool_calls: calls.length > 0 ? toolCalls : undefined }
      return response.end(JSON.stringify({ ...head, usage, choices: [{ ...end, message }] }))
    }
    const send = (chunk) =>
      new Promise((sent) => response.write(`data: ${JSON.stringify({ ...head, ...chunk })}\n\n`, sent))
    const deltas = [
      ...text.split(/(?<= )/).map((content) => ({ content })),
      ...toolCalls.map((call) => ({ tool_calls: [call] })),
    ]
    for (const delta of deltas) await send({ choices: [{ index: 0, delta: { role: "assistant", ...delta } }] })
    if (isCut) return response.end()
    await send({ usage, choices: [{ ...end, delta: {} }] })
    response.end("data: [DONE]\n\n")
  })
  return { url: `${origin}/v1`, requests, take: () => requests.splice(0).length }
}

/** The code block of the guide whose first line names this file. */
export function sample(file) {
  const page = readFileSync(new URL("../../docs/agents.md", import.meta.url), "utf8")
  const block = page.split(/^```.*\n/m).find((block) => block.startsWith(`// ${file}\n`))
  if (!block) throw new Error(`docs/agents.md has no sample ${file}.`)
  return block
}
