import { expect, test } from "vitest"
import { calibrate, localEmbedder, semantic } from "../../src/semantic/index.ts"
import { different, reworded } from "./pairs.ts"

async function hits(pairs) {
  const labelled = pairs.map(([a, b]) => ({ a, b, same: true }))
  return (await calibrate(labelled, { thresholds: [semantic().threshold] })).rows[0].hits
}

test("by default, plain rewordings match", async () => {
  expect(await hits([["how do I reset my password", "password reset steps"]])).toBe(1)
  expect(await hits(reworded)).toBeGreaterThanOrEqual(reworded.length * 0.8)
})

test("by default, no near miss matches", async () => {
  expect(await hits(Object.values(different).flat())).toBe(0)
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
