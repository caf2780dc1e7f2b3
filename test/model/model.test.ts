// Random interleavings against the oracle. REPRISE_MODEL_SEEDS=500 tries more; REPRISE_MODEL_SEEDS=17-17 tries one.

import { expect, test } from "vitest"
import { describeStores } from "../support/stores.ts"
import { quickFirst, slow } from "../support/tools.ts"
import { simulate } from "./simulation.ts"

const MOVES = 500
/** How many of the seeds `npm test` runs. */
const QUICK_SEEDS = 3
const asked = process.env.REPRISE_MODEL_SEEDS?.split("-").map(Number)

describeStores("the model", (store) => {
  const [last, first = 1] = asked?.toReversed() ?? [store.kind === "postgres" ? 24 : 2]
  const seeds = Array.from({ length: last - first + 1 }, (_, i) => first + i)
  const seen = new Set()

  // Every third seed has plans on. Three shares no factor with the number of leanings, so each leaning gets both.
  quickFirst(QUICK_SEEDS, seeds)("seed %i breaks no rule", async (seed) => {
    const { violations, log, seen: answers } = await simulate(store, seed, MOVES, seed % 3 === 0)
    for (const name of answers) seen.add(name)
    if (violations.length > 0 && seeds.length === 1) console.log(log.join("\n"))
    expect(violations).toEqual([])
  })

  if (seeds.length - QUICK_SEEDS >= 16)
    test("the seeds reach every kind of answer", slow, () => {
      const sources = [
        "live",
        "replay",
        "cache",
        "dedup",
        "receipt",
        "resumed",
        "ahead",
        "hit",
        "partial",
        "miss",
        "failed",
      ]
      const refusals = ["WriteInDoubt", "IdempotencyConflict", "LeaseLost", "TaskBusy"]
      expect([...sources, ...refusals].filter((name) => !seen.has(name))).toEqual([])
    })
})
