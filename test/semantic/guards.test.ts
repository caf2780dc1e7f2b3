import fc from "fast-check"
import { describe, expect, test } from "vitest"
import { semantic } from "../../src/semantic/index.ts"
import { different, reworded } from "./pairs.ts"

// It calls everything identical, so only the guards stand between two texts.
const blind = semantic({ embedder: { id: "blind", embed: async (texts) => texts.map(() => [1, 0]) } })
const matches = async (a, b) => (await blind.choose(a, [{ text: b, score: 1 }])) === 0

describe.each(Object.entries(different))("%s", (_, pairs) => {
  test.each(pairs)("%s | %s", async (a, b) => {
    expect([await matches(a, b), await matches(b, a)]).toEqual([false, false])
  })
})

test.each(reworded)("a rewording passes: %s | %s", async (a, b) => {
  expect([await matches(a, b), await matches(b, a)]).toEqual([true, true])
})

test("any two texts get one verdict in both directions", async () => {
  const words =
    'how why not from to by and Alice bob 3 Q2 paid unpaid my the card was ? , " ( - constructor 😀 \0'.split(" ")
  const text = fc.oneof(
    fc.array(fc.constantFrom(...words), { maxLength: 6 }).map((each) => each.join(" ")),
    fc.string({ unit: "binary" }),
  )
  await fc.assert(
    fc.asyncProperty(text, text, async (a, b) => (await matches(a, b)) === (await matches(b, a))),
    { seed: 6, numRuns: 1000 },
  )
})

test("swapping two names across a verb is always refused", async () => {
  const names = fc.uniqueArray(fc.constantFrom("Alice", "bob", "Acme", "the bank", "my landlord", "x@y.io"), {
    minLength: 2,
    maxLength: 2,
  })
  const verb = fc.constantFrom("owes", "paid", "is older than", "reports to", "was hired by")
  await fc.assert(
    fc.asyncProperty(names, verb, async ([x, y], does) => !(await matches(`${x} ${does} ${y}`, `${y} ${does} ${x}`))),
    { seed: 6 },
  )
})
