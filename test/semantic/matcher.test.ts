import { describe, expect, test } from "vitest"
import { semantic } from "../../src/semantic/index.ts"

const answering = (vectors, more = {}) => ({ id: "fake", embed: async () => vectors, ...more })
const embedder = answering([[3, 4]])

describe("split", () => {
  const restOf = (text, ...args) => semantic({ embedder, text }).split(args).rest

  test("the first argument is free, if it is a string, and the others are exact", () => {
    const matcher = semantic({ embedder })
    expect(matcher.split(["reset it", 5]).text).toBe("reset it")
    expect(restOf(undefined, "one", 5)).toEqual(restOf(undefined, "two", 5))
    expect(restOf(undefined, "one", 5)).not.toEqual(restOf(undefined, "one", 6))
    for (const args of [[], [7, "text"], [{ query: "text" }], ["  "]]) expect(matcher.split(args)).toBeUndefined()
  })

  test.each([
    ["a name", "query"],
    ["a function", (input) => input.query],
    ["a function that tidies", (input) => input.query.trim().toLowerCase()],
  ])("%s frees one field and no other", (_, text) => {
    const call = (query, tenant) => restOf(text, Object.freeze({ query, tenant, since: new Date(0) }))
    expect(call(" One", "acme")).toEqual(call("two", "acme"))
    expect(call("one", "acme")).not.toEqual(call("one", "globex"))
    expect(call("acme", "acme")).not.toEqual(call("globex", "globex"))
  })

  test("a text made of several fields frees them all", () => {
    const call = (title, body, page) =>
      restOf((_, { ticket }) => `${ticket.title}: ${ticket.body}`, page, { ticket: { title, body } })
    expect(call("a", "b", 1)).toEqual(call("c", "d", 1))
    expect(call("a", "b", 1)).not.toEqual(call("a", "b", 2))
  })

  test("a field that the text shows only in part stays exact", () => {
    const start = (query) => query.slice(0, 15)
    expect(restOf(start, "the same opening, then one")).not.toEqual(restOf(start, "the same opening, then two"))
  })

  test("a cycle in the arguments is no trouble", () => {
    const input = { query: "hello", self: {} }
    input.self = input
    expect(semantic({ embedder, text: "query" }).split([input]).text).toBe("hello")
  })
})

describe("embed", () => {
  test("gives a unit vector, also from a typed array", async () => {
    expect(await semantic({ embedder }).embed("text")).toEqual([0.6, 0.8])
    expect(await semantic({ embedder: answering([Float32Array.of(0, 2)]) }).embed("text")).toEqual([0, 1])
  })

  test("gives none for a text that the model may not read whole, a blank one or a zero vector", async () => {
    const roomy = semantic({ embedder: answering([[1]], { fits: () => true }) })
    expect(await semantic({ embedder }).embed("word ".repeat(101))).toBeUndefined()
    expect(await roomy.embed("word ".repeat(101))).toEqual([1])
    expect(await roomy.embed("word ".repeat(401))).toBeUndefined()
    expect(await semantic({ embedder: answering([[1]], { fits: async () => false }) }).embed("text")).toBeUndefined()
    expect(await semantic({ embedder }).embed(" \n")).toBeUndefined()
    expect(await semantic({ embedder: answering([[0, 0]]) }).embed("text")).toBeUndefined()
  })

  test.each([[[]], [[[]]], [[[NaN]]], [[["1"]]], [[1]], [[[1], [1]]], [undefined]])(
    "refuses the answer %j",
    async (vectors) => {
      await expect(semantic({ embedder: answering(vectors) }).embed("text")).rejects.toThrow(/"fake" must return/)
    },
  )
})

describe("choose", () => {
  test("passes over a nearer candidate that is unsafe, and any under the threshold", async () => {
    const candidates = [
      { text: "Q3 revenue", score: 0.99 },
      { text: "revenue for Q2", score: 0.9 },
    ]
    expect(await semantic({ embedder, threshold: 0.9 }).choose("Q2 revenue", candidates)).toBe(1)
    expect(await semantic({ embedder }).choose("Q2 revenue", candidates)).toBeUndefined()
  })

  test("the verifier lets no score stand in for a word of substance", async () => {
    const choose = (verify, text, score) =>
      semantic({ embedder, verify, threshold: 0.75 }).choose("how do I delete my account", [{ text, score }])
    expect(await choose(false, "how do I delete my account history", 1)).toBe(0)
    expect(await choose(true, "how do I delete my account history", 1)).toBeUndefined()
    expect(await choose(true, "do I need to delete my account", 1)).toBeUndefined()
    expect(await choose(true, "steps to delete an account", 0.76)).toBe(0)
    expect(await choose(true, "I want to delete my account", 0.76)).toBeUndefined()
    expect(await choose(true, "I want to delete my account", 0.9)).toBe(0)
  })
})

test("the id is the embedder's, so another model of the same width is kept apart", () => {
  expect(semantic({ embedder: { ...embedder, id: "other" } }).id).toBe("other")
})

test.each([
  [{ embedder, threshold: 95 }, /from 0 to 1, not 95/],
  [{ embedder, threshold: NaN }, /from 0 to 1/],
  [{ embedder, text: 0 }, /text of semantic\(\) must be/],
  [{ embedder, treshold: 0.99 }, /treshold is not an option/],
  [{ embedder: { embed: embedder.embed } }, /id names the model/],
  [{ embedder: null }, /id names the model/],
])("bad options are refused at once: %j", (options, message) => {
  expect(() => semantic(options)).toThrow(
    expect.objectContaining({ _tag: "InvalidInput", message: expect.stringMatching(message) }),
  )
})
