// Both scorers with a real model. .ci/steps/61-compress.sh sets the two variables.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { createInterface } from "node:readline"
import { afterAll, describe, expect, test } from "vitest"
import { checkQuality, compressText, hhemScorer, nliScorer } from "../../src/compress/index.ts"

const { REPRISE_TEST_NLI_MODEL: model, REPRISE_TEST_PYTHON: python = "python3" } = process.env

const sidecar = spawn(
  python,
  ["examples/hhem-sidecar/server.py", "--nli", "cross-encoder/nli-deberta-v3-xsmall", "--port", "0"],
  {
    stdio: ["ignore", "pipe", "inherit"],
  },
)
afterAll(() => void sidecar.kill())
const [url] = await Promise.race([
  once(createInterface(sidecar.stdout), "line"),
  once(sidecar, "exit").then(() => Promise.reject(new Error("The sidecar did not start."))),
])

const local = nliScorer({ model })
const remote = hhemScorer({ url })
const towns = ["Paris", "Lima", "Oslo", "Cairo", "Tokyo", "Quito", "Rome", "Dublin"]
const long = Array.from({ length: 64 }, (_, i) => `Parcel ${100 + i} reached ${towns[i % 8]} on time.`).join(" ")

describe.each([
  ["nliScorer", local],
  ["the sidecar", remote],
])("%s", (_, scorer) => {
  test.each([
    "Please note that the refund was not sent, due to the fact that the card expired.",
    "ERROR could not reach db-1:5432\n".repeat(40),
    JSON.stringify({ order: "W1", status: "delivered", total: 12.5 }, null, 2),
  ])("passes a compression (%#)", async (text) => {
    const result = await compressText(text, { scorer })
    expect(result.compressionRatio).toBeGreaterThan(1)
    expect(result.faithfulness ?? 0, result.qualityReason).toBeGreaterThan(0.8)
  })

  test("finds a false sentence past the model's length", async () => {
    const original = `${long} The refund was not sent.`
    const result = await checkQuality(original, `${long} The refund was sent.`, { scorer })
    expect(result.faithfulness ?? 1).toBeLessThan(0.2)
    expect(result.weakestPiece).toContain("The refund was sent.")
    expect((await checkQuality(original, original, { scorer })).faithfulness ?? 0).toBeGreaterThan(0.5)
  })

  test("declines a pair that it would have to cut off", async () => {
    expect(await scorer.score([{ premise: long.repeat(2), hypothesis: "A parcel reached Oslo." }])).toEqual([null])
  })
})

test("the same weights score alike in both runtimes", async () => {
  const pairs = [{ premise: "The parcel left Oslo on Monday.", hypothesis: "The parcel has left." }]
  expect((await local.score(pairs))[0]).toBeCloseTo((await remote.score(pairs))[0], 2)
})

test("the sidecar says what it expects", async () => {
  const response = await fetch(url, { method: "POST", body: '{"pairs":[["a","b"]]}' })
  expect(response.status).toBe(400)
  expect((await response.json()).error).toContain("premise")
})

test("a folder with no model gives a reason, not a score", async () => {
  const result = await compressText("The parcel left.", { scorer: nliScorer({ model: import.meta.dirname }) })
  expect(result).toMatchObject({ faithfulness: null, qualityReason: expect.stringContaining("config.json") })
})
