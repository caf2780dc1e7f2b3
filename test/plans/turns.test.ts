// Which turns of a model are planned, on conversations alone.
import { expect, test } from "vitest"
import { blanking } from "../../src/plans/template.ts"
import { learnTurns, plannedCalls, SAMPLE_EVERY, Situation } from "../../src/plans/turns.ts"

const partitions = new Map()
const usage = { ms: 1, inputTokens: 1, outputTokens: 1 }
const call = (tool, input) => ({ tool, args: [input], shown: JSON.stringify([input]) })
const usual = (region) => ({ status: "ok", shops: [1, 2, 3].map((n) => ({ id: `${region}-${n}` })) })
const eachShop = (result) => result.shops.map(({ id }) => call("sales", { id }))

const after = (region, result, more = {}) =>
  new Situation({
    template: "t",
    parameters: [region],
    turns: [[{ ...call("shops", { region }), result, failed: false }]],
    ...more,
  })

const answer = (turns, situation, calls) =>
  learnTurns(turns, { answered: [{ situation, calls, usage }], planned: [], partitions, hasFailed: false })

const trained = (model = eachShop, regions = ["a1", "b1", "c1"]) =>
  regions.reduce((turns, region) => answer(turns, after(region, usual(region)), model(usual(region))), [])

const planned = (turns, situation = after("new", usual("new"))) =>
  plannedCalls(
    turns.find(({ id }) => id === situation.id),
    situation,
    partitions,
  )?.map(({ args }) => args[0].id)

test("a turn is planned once three runs agree, for a list of any length", () => {
  expect(planned(trained(eachShop, ["a1", "b1"]))).toBeUndefined()
  expect(planned(trained())).toEqual(["new-1", "new-2", "new-3"])
  expect(planned(trained(), after("new", { status: "ok", shops: [{ id: "only" }] }))).toEqual(["only"])
})

test("runs that call the same tool with arguments of their own do not agree", () => {
  let n = 0
  expect(planned(trained(() => [call("sales", { id: `free${n++}` })]))).toBeUndefined()
})

test.each([
  ["an empty list", { status: "ok", shops: [] }],
  ["a flag that has always been otherwise", { ...usual("new"), status: "closed" }],
  ["a new field", { ...usual("new"), warning: "Some shops are missing." }],
  ["an error in place of data", "Error: not found"],
])("the model is asked on %s, and its detour leaves the plan standing", (_, result) => {
  const odd = after("new", result)
  expect(planned(trained(), odd)).toBeUndefined()
  expect(planned(answer(trained(), odd, [call("other", {})]))).toHaveLength(3)
})

test("the model is asked after a failed read, and under another template", () => {
  const failed = [[{ ...call("shops", { region: "new" }), result: usual("new"), failed: true }]]
  expect(planned(trained(), after("new", undefined, { turns: failed }))).toBeUndefined()
  expect(planned(trained(), after("new", usual("new"), { template: "other" }))).toBeUndefined()
})

test("a plan that the model contradicts is dropped", () => {
  const situation = after("new", usual("new"))
  for (const calls of [[], eachShop(usual("new")).slice(1), [...eachShop(usual("new")), call("other", {})]])
    expect(planned(answer(trained(), situation, calls))).toBeUndefined()
})

test("a sample of planned turns goes to the model, as does the turn after a failed run", () => {
  const use = (turns, hasFailed = false) =>
    learnTurns(turns, { answered: [], planned: [turns[0].id], partitions, hasFailed })
  let turns = trained()
  let uses = 0
  for (; planned(turns) && uses < 100; uses++) turns = use(turns)
  expect([uses, turns[0].runs]).toEqual([SAMPLE_EVERY - 1, 3])
  turns = answer(turns, after("d1", usual("d1")), eachShop(usual("d1")))
  expect(planned(turns)).toHaveLength(3)
  expect(planned(use(turns, true))).toBeUndefined()
})

test("a parameter of any size is no error", () => {
  expect(blanking(["x".repeat(5_000_000), "ann"])("for ann")).toBe(blanking(["y", "bob"])("for bob"))
})

test("prompts differ by their template, and not by their parameters", () => {
  const prompt = (shop, day, since, verb = "Report") =>
    blanking([shop, { day }])(`${verb} on ${shop}, ${since} to ${day}. Be smart.`)
  expect(prompt("art", "2027-01-08", "2027-01-01")).toBe(prompt("a (b)", "2027-03-02", "2027-02-23"))
  expect(prompt("art", "2027-01-08", "2027-01-01")).not.toBe(prompt("art", "2027-01-08", "2027-01-02"))
  expect(prompt("art", "2027-01-08", "2027-01-01")).not.toBe(prompt("art", "2027-01-08", "2027-01-01", "Audit"))
})
