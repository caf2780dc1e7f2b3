// Fixtures of `reprise/testing`: recorded when they are missing, scrubbed, and with the calls outside a task.
import { existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { Option, Schema } from "effect"
import { taskKeyFor, tool, withSession, withTask } from "reprise"
import { modelSteps } from "reprise/agents"
import { testEngine } from "reprise/testing"
import { beforeEach, expect, test } from "vitest"
import { reprise } from "../cli/support.ts"
import { describeOneStore, tempFolder } from "../support/stores.ts"

let ran = []
beforeEach(() => void (ran = []))
const toolOf = (name, options, fn) =>
  tool({ name, kind: "read", ...options }, (...args) => (ran.push([name, ...args]), fn(...args)))

async function using(options, body) {
  const engine = await testEngine(options)
  return body(engine).finally(() => engine.close())
}

/** Runs the body twice, which records and then replays. Both must give the same, and the replay must run nothing. */
async function recorded(body, options = {}) {
  const fixture = join(tempFolder(), "new/fixture.jsonl")
  const live = await using({ fixture, record: true, ...options }, body)
  const calls = ran.splice(0)
  expect([await using({ fixture, record: true, now: "2040-01-01", ...options }, body), ran]).toEqual([live, []])
  return { live, calls, fixture, text: readFileSync(fixture, "utf8") }
}

let left = 5
const stock = toolOf("stock", {}, () => left)
const sell = toolOf("sell", { kind: "write", once: false }, () => `sold, ${--left} left`)
const reserve = toolOf("reserve", { kind: "write", once: "task" }, () => "reserved")

test("calls outside a task come back in their turn, writes too, and any other call is refused", async () => {
  const { live, fixture } = await recorded(async () => [
    [await stock(), await stock(), await sell(), await stock(), await sell()],
    await withSession(() => stock().then(() => stock().catch((error) => error.name)), { onDuplicate: "throw" }),
    await withTask("k", async () => [await stock(), await reserve()]),
  ])
  expect(live).toEqual([[5, 5, "sold, 4 left", 4, "sold, 3 left"], "DuplicateToolCall", [3, "reserved"]])
  await using({ fixture, record: false }, async () => {
    await expect(stock("other")).rejects.toMatchObject({ name: "NotRecorded" })
    await expect(
      sell()
        .then(() => sell())
        .then(() => sell()),
    ).rejects.toMatchObject({ name: "NotRecorded" })
  })
  expect(ran).toEqual([])
})

test("nothing is recorded unasked, and a test that called nothing leaves no file", async () => {
  const fixture = join(tempFolder(), "fixture.jsonl")
  expect(() => testEngine({ fixture, record: false })).toThrow("record: true")
  expect(() => testEngine({ record: true })).toThrow("fixture is undefined")
  expect(() => testEngine({ fixture, record: true, scrub: "name" })).toThrow("scrub must be")
  await using({ fixture, record: true }, async () => {})
  expect(existsSync(fixture)).toBe(false)
})

const ann = () => ({
  name: "Ann O'Lee",
  email: "ann@shop.test",
  phone: 4915112345678,
  born: new Date("1987-06-05"),
  address: { street: "12 Elm Road" },
  apiKey: "sk-live-1",
  note: "Ann O'Lee pays from DE89370400440532013000",
  plan: "gold",
})
const PERSONAL = /Ann O|shop\.test|4915112345678|1987-06|Elm Road|sk-live|DE8937/
const scrub = ["name", "phone", "born", "address", /DE\d{20}/]

class Customer extends Schema.Class("Customer")({ name: Schema.Option(Schema.String) }) {}
const customer = toolOf("customer", { reads: (email) => [`customers/${email}`] }, ann)
const asText = toolOf("as_text", {}, () => JSON.stringify(ann()))
const asClass = toolOf("as_class", { output: Customer }, () => new Customer({ name: Option.some("Ann O'Lee") }))
const asStream = toolOf("as_stream", { stream: true }, async function* () {
  yield new Map([["ann@shop.test", ann()]])
})
const outer = toolOf("outer", {}, async () => (await customer("ann@shop.test")).name.length)
const send = toolOf("send", { kind: "write", once: "task" }, (to) => `Sent to ${to.email}`)

test("personal data reaches the tools, and neither the test nor the file", async () => {
  const ask = (content) =>
    modelSteps().wrapGenerate({
      model: { provider: "local", modelId: "small" },
      params: { prompt: [{ role: "system", content }] },
      doGenerate: async () => (ran.push(["model"]), { content: [{ name: "send", text: `Dear ${content}` }] }),
    })
  const { live, calls, text } = await recorded(
    async () => {
      const found = await withTask(taskKeyFor("mail", "ann@shop.test"), async () => {
        const { name, email, phone, plan } = await customer("ann@shop.test")
        const { content } = await ask(name)
        return [plan, content[0].name, await send({ email, phone }, content[0].text), await outer()]
      })
      const chunks = []
      for await (const chunk of await asStream()) chunks.push(chunk)
      return [...found, await asText(), await asClass(), chunks[0].size]
    },
    { scrub },
  )
  expect(calls).toContainEqual(["send", { email: "ann@shop.test", phone: 4915112345678 }, "Dear Ann O'Lee"])
  expect(live.slice(0, 4)).toEqual(["gold", "send", expect.stringMatching(/^Sent to scrubbed.*@example.com$/), 9])
  expect(live[5]).toBeInstanceOf(Customer)
  expect(JSON.stringify(live) + text).not.toMatch(PERSONAL)
})

test("addresses and secrets are scrubbed by default, and nothing is with `scrub: false`", async () => {
  expect((await recorded(() => customer(7))).text).not.toMatch(/shop\.test|sk-live/)
  expect((await recorded(() => customer(7), { scrub: false })).live).toEqual(ann())
})

describeOneStore("an export", (store) => {
  test("answers reads outside a task offline, after an edit but not after a new `version`", async () => {
    const { namespace } = store
    const rates = (engine, version, rate) => [
      engine.tool({ name: "rate", kind: "read", partition: "shared" }, rate),
      engine.tool({ name: "vat", kind: "pure", partition: "shared", version }, rate),
    ]
    const recorder = store.engine()
    for (const each of rates(recorder, 1, () => 19)) await each()
    await recorder.flush()
    const fixture = join(tempFolder(), "fixture.jsonl")
    expect((await reprise(["export", fixture, "-n", namespace], { env: store.env })).code).toBe(0)

    await using({ mode: "offline", fixture, namespace, now: "2040-01-01" }, async (engine) => {
      const [rate, vat] = rates(engine, 2, () => 21)
      expect([await rate(), await rate()]).toEqual([19, 19])
      await expect(vat()).rejects.toMatchObject({ name: "NotRecorded" })
    })
  })
})
