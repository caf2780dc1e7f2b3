// A report of 21 reads in three dependent levels, made one after the other, with and without a plan.
//
//   node test/bench/plans.mjs [--at-least SPEED_UP]
//
// Each read waits 100 ms, which stands in for a remote service. The store is REPRISE_DATABASE_URL, or else a temporary
// embedded one. The figures are medians of three rounds, and each round learns from three runs of its own.
import assert from "node:assert/strict"
import { setTimeout } from "node:timers/promises"
import { parseArgs } from "node:util"
import { taskKeyFor } from "reprise"
import { withEngine } from "../../scripts/episodes.mjs"

const { values } = parseArgs({ options: { "at-least": { type: "string" } } })
const before = (day, days) => new Date(Date.parse(day) - days * 86_400_000).toISOString().slice(0, 10)
const times = { "a new shop and date": { plain: [], planned: [] }, "every step outdated": { plain: [], planned: [] } }

await withEngine(async (engine, play) => {
  let delay = 0
  const read = (name, answer) =>
    engine.tool({ name, kind: "read", reads: [name], partition: "shared" }, (input) => setTimeout(delay, answer(input)))
  const aisles = read("aisles", ({ shop }) => Array.from({ length: 10 }, (_, n) => ({ id: `${shop}/${n}` })))
  const sales = read("sales", ({ aisle, from }) => ({
    cents: aisle.length * 100,
    best: `sku:${aisle}:${from}`.toUpperCase(),
  }))
  const stock = read("stock", ({ sku }) => sku.length)

  async function report(shop, day, options) {
    const began = performance.now()
    const body = async () => {
      const lines = []
      for (const { id } of await aisles({ shop })) {
        const { cents, best } = await sales({ aisle: id, from: before(day, 7), to: day })
        lines.push([id, cents, await stock({ sku: best })])
      }
      return lines
    }
    return [await engine.withTask(taskKeyFor("report", shop, day), body, options), performance.now() - began]
  }

  for (let round = 0; round < 3; round++) {
    const ways = {
      plain: { namespace: `${play}-${round}-plain` },
      planned: { namespace: `${play}-${round}`, plan: true },
    }
    delay = 0
    for (const [n, shop] of ["harbour", "market", "station"].entries())
      await report(shop, `2027-01-0${n + 1}`, ways.planned)
    delay = 100
    for (const [name, taken] of Object.entries(times)) {
      const results = []
      for (const [way, options] of Object.entries(ways)) {
        if (name === "every step outdated") await engine.invalidate("*", { namespace: options.namespace })
        const [result, ms] = await report("uptown", "2027-02-11", options)
        results.push(result)
        taken[way].push(ms)
      }
      assert.deepEqual(...results)
    }
  }
})

for (const [name, taken] of Object.entries(times)) {
  const [plain, planned] = Object.values(taken).map((all) => all.toSorted((a, b) => a - b)[1])
  console.log(
    `${name}: ${Math.round(plain)} ms without a plan, ${Math.round(planned)} ms with one, ${(plain / planned).toFixed(1)} times as fast`,
  )
  if (plain / planned < Number(values["at-least"])) process.exitCode = 1
}
