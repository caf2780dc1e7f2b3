import { describe, expect, test } from "vitest"
import { semantic } from "../../src/semantic/index.ts"
import { different, reworded } from "./pairs.ts"

const embedder = { id: "blind", embed: async (texts) => texts.map(() => [1, 0]) }
const verifiedBy = (score) => semantic({ embedder, verify: { id: "judge", score: async (pairs) => pairs.map(score) } })
const matches = async (matcher, a, b) => (await matcher.choose(a, [{ text: b, score: 0.8 }])) === 0
const bothWays = async (matcher, a, b) => [await matches(matcher, a, b), await matches(matcher, b, a)]
const agreeable = verifiedBy(() => 1)

// Model-labelled. Each pair is reworded enough for the looser guards, and differs in one hard fact.
const rewordedNearMisses = `
  show the top 5 customers by revenue | list our 10 biggest clients by turnover
  convert 5 miles for the annual report | change 5 feet for the annual summary
  list the orders that shipped on monday | display purchases dispatched on tuesday
  who was the leader of the design team | who is the head of the design group
  check the delivery status of order A-1042 | track the shipping progress of order A-1043
  find documents that mention "blue sky" | look up files that contain "sky blue"
  cheap hotels near the station in Paris | affordable lodging near the station in London
  show the overdue invoices for initech | list the outstanding bills for globex
  list the orders that have shipped to customers | display purchases that have not shipped to clients
  move spare money from savings to checking | transfer extra funds into savings from checking
  Alice sent the signed contract to Bob | Bob mailed the final agreement to Alice
  the landlord quickly paid the tenant a large sum | the tenant quickly paid the landlord a huge amount`
  .trim()
  .split("\n")
  .map((line) => line.trim().split(" | "))

describe("with a scorer that agrees to everything", () => {
  const kinds = ["numbers", "dates and time words", "identifiers", "names", "direction", "singular and plural"]
  const negations = different.negation.filter(([, b]) => !b.includes("-free"))

  test.each([...kinds.flatMap((kind) => different[kind]), ...negations, ...rewordedNearMisses])(
    "the guards still refuse %s | %s",
    async (a, b) => expect(await bothWays(agreeable, a, b)).toEqual([false, false]),
  )

  test.each([
    ...reworded,
    ["a state-of-the-art library for images", "a cutting-edge library for images"],
    ["how do I close my account", "how do I terminate my account"],
    ["The parser reads each line and builds a tree.", "A tree is constructed by the parser, which scans each line."],
  ])("a rewording matches: %s | %s", async (a, b) => expect(await bothWays(agreeable, a, b)).toEqual([true, true]))
})

test("each text must follow from the other, also where the word rules would agree", async () => {
  const contains = verifiedBy(({ premise, hypothesis }) => Number(premise.includes(hypothesis)))
  expect(await bothWays(contains, "delete my account", "delete my account history")).toEqual([false, false])
  expect(await bothWays(contains, "delete my account", "please delete my account")).toEqual([false, false])
})

test("a pair that the scorer cannot read is a miss, and a scorer that fails is named", async () => {
  const pair = ["close my account", "terminate my account"]
  expect(
    await matches(
      verifiedBy(() => null),
      ...pair,
    ),
  ).toBe(false)
  await expect(
    matches(
      verifiedBy(() => 7),
      ...pair,
    ),
  ).rejects.toThrow("The scorer judge failed: it gave 7")
  expect(() => semantic({ embedder, verify: "nli" })).toThrow("true, false or a scorer")
})
