import { once } from "node:events"
import { createServer } from "node:http"
import { json } from "node:stream/consumers"
import { describe, expect, onTestFinished, test } from "vitest"
import { checkQuality, compressText, hhemScorer } from "../../src/compress/index.ts"

const scorerOf = (scoreOne) => ({ id: "test", score: async (pairs) => pairs.map(scoreOne) })
const text = "Please note that the parcel left on Monday."
const sentences = Array.from({ length: 400 }, (_, i) => `Parcel ${i} went to depot ${i * 7} on time.`)
const supported = ({ premise, hypothesis }) => hypothesis.split(/(?<=\.) /).every((part) => premise.includes(part))

describe("faithfulness", () => {
  test("is 1 minus the score of the compressed text against the original", async () => {
    const seen = []
    const result = await compressText(text, { scorer: scorerOf((pair) => seen.push(pair) && 0.75) })
    expect(seen).toEqual([{ premise: text, hypothesis: "The parcel left on Monday." }])
    expect(result.faithfulness).toBe(0.75)
    expect(result).not.toHaveProperty("qualityReason")
  })

  test("is scored on the text as it is understood: legend applied, counts set aside", async () => {
    const notice = "This order was refunded in full to the original payment method after a review by our billing team."
    const orders = `Order 1. ${notice} Order 2. ${notice} Order 3. ${notice}\n\n`
    const result = await compressText(orders + "ERROR [db] is down\n".repeat(9), { scorer: scorerOf(() => 1) })
    expect(result.text).toMatch(/Order 3. §1\s+\[9 times: /)
    expect(result.weakestPiece).toBe(`${orders}ERROR [db] is down`)
  })

  test.each([
    [{ qualityCheck: false, scorer: scorerOf(() => 1) }, "is off"],
    [{}, "No scorer is set"],
    [{ qualityCheck: true }, "No scorer is set"],
    [{ scorer: { id: "test", score: () => Promise.reject(new Error("out of memory")) } }, "test failed: out of memory"],
    [{ scorer: { id: "test", score: async () => [] } }, "0 scores for 1 pairs"],
    [{ scorer: scorerOf(() => Number.NaN) }, "gave NaN"],
    [{ scorer: scorerOf(() => 1.2) }, "gave 1.2"],
    [{ scorer: scorerOf(() => "0.5") }, "not a number"],
    [{ scorer: scorerOf(() => null) }, "longer than it reads"],
  ])("is null with a reason, and the text is still compressed (%#)", async (options, reason) => {
    expect(await compressText(text, options)).toMatchObject({
      text: "The parcel left on Monday.",
      faithfulness: null,
      qualityReason: expect.stringContaining(reason),
    })
  })
})

describe("a long text", () => {
  const original = sentences.join(" ")

  test("has every piece scored beside the part that it came from", async () => {
    const kept = sentences.filter((_, i) => i % 3 !== 0)
    const seen = []
    const scorer = scorerOf((pair) => seen.push(pair.hypothesis) && Number(supported(pair)))
    expect((await checkQuality(original, kept.join(" "), { scorer })).faithfulness).toBe(1)
    expect(seen.join(" ")).toBe(kept.join(" "))
  })

  test("cannot hide a false last sentence", async () => {
    const scorer = scorerOf((pair) => Number(supported(pair)))
    expect(await checkQuality(original, `${original} Parcel 3 was lost.`, { scorer })).toMatchObject({
      faithfulness: 0,
      weakestPiece: expect.stringContaining("Parcel 3 was lost."),
    })
  })

  test("comes back in smaller pieces for a model that reads less", async () => {
    const scorer = scorerOf((pair) =>
      pair.premise.length + pair.hypothesis.length > 500 ? null : Number(supported(pair)),
    )
    expect((await checkQuality(original, original, { scorer })).faithfulness).toBe(1)
  })
})

test.each([
  ["Then Maria paid 40 for order_7 and did not leave.", "Maria paid 40 for order_7 and did not leave.", 1],
  ["Then Maria paid 40 for order_7 and did not leave.", "Maria paid for order_7 and did not leave.", 4 / 5],
  ["It is not red and not new.", "It is not red and new.", 2 / 3],
  ["The balance is -40.", "The balance is 40.", 1 / 2],
  ["Run `make all` twice.", "Run make twice.", 0],
])("factsKept sees omissions: %s / %s", async (original, rewrite, share) => {
  expect((await checkQuality(original, rewrite)).factsKept).toBe(share)
})

describe("hhemScorer", () => {
  async function sidecar(handler) {
    const server = createServer(handler).listen(0, "127.0.0.1")
    await once(server, "listening")
    onTestFinished(() => {
      server.closeAllConnections()
      server.close()
    })
    return `http://127.0.0.1:${server.address().port}/score?key=secret`
  }

  test("speaks the documented protocol", async () => {
    let request
    const url = await sidecar(async (req, res) => {
      request = { method: req.method, token: req.headers.authorization, body: await json(req) }
      res.end('{"scores":[0.5]}')
    })
    const result = await compressText(text, { scorer: hhemScorer({ url, headers: { authorization: "Bearer t" } }) })
    expect(result.faithfulness).toBe(0.5)
    expect(request).toEqual({
      method: "POST",
      token: "Bearer t",
      body: { pairs: [{ premise: text, hypothesis: result.text }] },
    })
  })

  test.each([
    ["HTTP 503: loading", (_, res) => res.writeHead(503).end("loading")],
    ['no "scores" array', (_, res) => res.end("null")],
    ["not valid JSON", (_, res) => res.end("<html>")],
    ["redirect", (_, res) => res.writeHead(307, { location: "/elsewhere" }).end()],
    ["fetch failed", (req) => req.socket.destroy()],
    ["timeout", () => {}, 50],
  ])("reports %s, without the URL's query", async (reason, handler, timeoutMs) => {
    const result = await compressText(text, { scorer: hhemScorer({ url: await sidecar(handler), timeoutMs }) })
    expect(result).toMatchObject({ faithfulness: null, qualityReason: expect.stringContaining(reason) })
    expect(result.qualityReason).not.toContain("secret")
  })

  test.each(["localhost:8642", "", "http://me:secret@127.0.0.1/score"])("refuses the URL %j at once", (url) => {
    expect(() => hhemScorer({ url })).toThrow("url must be given as in hhemScorer")
  })
})
