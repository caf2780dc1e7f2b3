import { expect, test } from "vitest"
import { calibrate, localEmbedder, nliScorer, semantic } from "../../src/semantic/index.ts"
import { different, reworded } from "./pairs.ts"

async function hits(pairs, verify = undefined) {
  const labelled = pairs.map(([a, b]) => ({ a, b, same: true }))
  return (await calibrate(labelled, { verify, thresholds: [semantic({ verify }).threshold] })).rows[0].hits
}

test("by default, plain rewordings match", async () => {
  expect(await hits([["how do I reset my password", "password reset steps"]])).toBe(1)
  expect(await hits(reworded)).toBeGreaterThanOrEqual(reworded.length * 0.8)
})

test("by default, no near miss matches", async () => {
  expect(await hits(Object.values(different).flat())).toBe(0)
})

test("with the NLI model, other words match too, and still no near miss does", async () => {
  const scorer = nliScorer({ model: process.env.REPRISE_TEST_NLI_MODEL })
  const pair = ["a state-of-the-art library for images", "a cutting-edge library for images"]
  expect([await hits([pair]), await hits([pair], scorer)]).toEqual([0, 1])
  expect(await hits(reworded, scorer)).toBeGreaterThanOrEqual(reworded.length * 0.8)
  expect(await hits(Object.values(different).flat(), scorer)).toBe(0)
})

test("two texts that differ only past the model's limit are not embedded", async () => {
  const opening = "a ".repeat(300)
  expect(await semantic().embed(opening.slice(0, 400))).toHaveLength(384)
  expect([await semantic().embed(`${opening}yes`), await semantic().embed(`${opening}no`)]).toEqual([
    undefined,
    undefined,
  ])
})

test("a folder without a model is named in the error", async () => {
  await expect(localEmbedder({ model: import.meta.dirname }).embed(["text"])).rejects.toThrow(
    /model ".*semantic" did not load/,
  )
})
