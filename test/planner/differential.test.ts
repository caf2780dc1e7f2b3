// Random jobs, run side by side with and without plans. REPRISE_PLAN_SEEDS=200 tries more.

import { AsyncLocalStorage } from "node:async_hooks"
import { setImmediate } from "node:timers/promises"
import { taskKeyFor } from "reprise"
import { expect, test } from "vitest"
import { seeded } from "../chaos/random.ts"
import { describeOneStore } from "../support/stores.ts"
import { quickFirst, slow } from "../support/tools.ts"

const RUNS = 12
const user = new AsyncLocalStorage()

/** Counters that writes raise. A read sees its counter first and answers later, so a write can overtake it. */
function worldOn(engine, random) {
  const counters = new Map()
  const writes = []
  const later = async (value) => {
    for (let turns = random.below(6); turns > 0; turns--) await setImmediate()
    return value
  }
  const read = (name, partition, answer) =>
    engine.tool({ name, kind: "read", partition, reads: (id) => [id] }, async (id) =>
      later(await answer(id, counters.get(id) ?? 0)),
    )
  const raise = engine.tool({ name: "raise", kind: "write", once: false, writes: (id) => [id] }, async (id) => {
    writes.push(`${user.getStore()} ${id}`)
    counters.set(id, (counters.get(id) ?? 0) + 1)
  })
  const itemsOf = (id, count) => [0, 1, 2].map((n) => ({ id: `${id}_${n + (count % 2)}`, open: (n + count) % 2 === 0 }))
  const tools = {
    shared: read("shared", "shared", (id, count) => ({ count, items: itemsOf(id, count) })),
    personal: read(
      "personal",
      () => user.getStore(),
      (id, count) => ({ count, for: user.getStore(), items: itemsOf(id, count) }),
    ),
    fragile: read("fragile", "shared", (id, count) =>
      count % 3 === 2 ? Promise.reject(new Error("down")) : { items: itemsOf(id, count) },
    ),
    // It looks like any read until its data makes it write.
    mending: read(
      "mending",
      "shared",
      async (id, count) => (count % 3 === 1 && (await raise(id)), { items: itemsOf(id, count) }),
    ),
  }
  return { tools, raise, writes }
}

function programOf({ pick, chance }, depth = 0) {
  return {
    tool: pick(["shared", "shared", "personal", "fragile", "mending"]),
    writesFirst: chance(0.25),
    over: pick(["all", "all", "open", "first"]),
    inner: depth < 2 && (depth === 0 || chance(0.5)) ? programOf({ pick, chance }, depth + 1) : undefined,
  }
}

/** `surprise` is an id that is written to just before it is read, which no earlier run foretells. */
async function perform(world, { tool, writesFirst, over, inner }, id, surprise) {
  if (writesFirst || id.endsWith(surprise)) await world.raise(id)
  const result = await world.tools[tool](id).catch((error) => ({ error: error.message, items: [] }))
  const items = { all: result.items, open: result.items.filter(({ open }) => open), first: result.items.slice(0, 1) }[
    over
  ]
  const seen = [result]
  for (const item of inner ? items : []) seen.push(await perform(world, inner, item.id, surprise))
  return seen
}

describeOneStore("plans change nothing but time", (store) => {
  const seeds = Array.from({ length: Number(process.env.REPRISE_PLAN_SEEDS ?? 8) }, (_, index) => index + 1)
  let ahead = 0

  quickFirst(3, seeds)("seed %i has the same results and the same writes", async (seed) => {
    const play = async (plan) => {
      const random = seeded(seed)
      const engine = store.engine({ namespace: `${store.namespace}-${plan}` })
      const world = worldOn(engine, seeded(`delays ${seed}`))
      const program = programOf(random)
      const results = []
      for (let run = 0; run < RUNS; run++) {
        const [name, shop] = [random.pick(["ann", "bob"]), `shop${random.below(5)}`]
        const surprise = random.pick(["_1", "_2", shop, "none", "none", "none"])
        if (random.chance(0.3)) await world.raise(`${shop}_${random.below(3)}`)
        const body = async (task) => {
          results.push(await perform(world, program, shop, surprise))
          ahead += task.steps.filter((step) => step.ahead).length
        }
        await user.run(name, () => engine.withTask(taskKeyFor("job", name, shop, run >> 2), body, { plan }))
      }
      return { results, writes: world.writes }
    }
    const [planned, plain] = await Promise.all([play(true), play(false)])
    expect(planned).toEqual(plain)
  })

  test("and reads were ahead in them", slow, () => expect(ahead).toBeGreaterThan(seeds.length))
})
