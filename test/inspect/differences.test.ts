import * as Result from "effect/Result"
import fc from "fast-check"
import { expect, test } from "vitest"
import { Differences } from "../../src/inspect/differences.ts"
import { encode } from "../../src/values/codec.ts"

const stored = (value) => Result.getOrThrow(encode(value))

function compare(before, after, bounds) {
  const found = new Differences({ size: 4096, most: 50, deadline: Date.now() + 60_000, ...bounds })
  found.compare("result", stored(before), stored(after))
  return found
}

const rows = Array.from({ length: 200 }, (_, id) => ({ id }))
const long = "a".repeat(9000)

test.each([
  ["an inserted row", rows, rows.toSpliced(3, 0, { id: -1 }), [{ path: "result[3]", after: { id: -1 } }]],
  ["a removed row", rows, rows.slice(1), [{ path: "result[0]", before: { id: 0 } }]],
  [
    "a late change in a text",
    `${long}1`,
    `${long}2`,
    [{ before: `…${"a".repeat(20)}1`, after: `…${"a".repeat(20)}2`, note: "line 1, character 9001" }],
  ],
  ["an inserted line", `${long}\nb`, `${long}\nnew\nb`, [{ after: "new", note: "line 2" }]],
  ["a type", { at: new Date(0) }, { at: new Date(0).toJSON() }, [{ note: "the type changed from Date to string" }]],
  ["a set that became a list", new Set([1]), [1], [{ note: "the type changed from Set to Array" }]],
  ["the order of keys", { a: 1, b: 2 }, { b: 2, a: 1 }, [{ before: ["a", "b"], after: ["b", "a"] }]],
  ["a value in a map", new Map([["a", 1]]), new Map([["a", 2]]), [{ path: "result[0][1]", before: 1, after: 2 }]],
])("%s is one difference", (_, before, after, expected) => {
  expect(compare(before, after).listed).toMatchObject(expected)
})

test("no secret is shown, wherever it lies", () => {
  const value = (secret) => ({
    credentials: { user: secret, [secret]: 1 },
    rows: [{ password: secret }],
    url: `${long} https://ann:${secret}@example.com/`,
  })
  const { listed } = compare(value("hunter2"), value("hunter3"))
  expect(listed.map(({ note }) => note)).toEqual(Array(3).fill("a secret changed"))
  expect(JSON.stringify(listed)).not.toContain("hunter")
})

test("differences past the limit are counted, also when there is no time to search", () => {
  const later = rows.map(({ id }) => ({ id: id % 2 ? -id : id }))
  for (const bounds of [{}, { deadline: 0 }]) {
    const { listed, count } = compare(rows, later, bounds)
    expect([listed.length, count]).toEqual([50, 100])
  }
})

test("two JSON values that are stored differently have a difference, and its sides are not the same", () => {
  const json = fc.jsonValue({ maxDepth: 3 }).map((value) => JSON.parse(JSON.stringify(value)))
  const holds = fc.property(json, json, (a, b) => {
    const { listed } = compare(a, b)
    expect(listed.length > 0).toBe(stored(a) !== stored(b))
    for (const { before, after, note } of listed) if (!note) expect(before).not.toEqual(after)
  })
  fc.assert(holds, { seed: 13, numRuns: 300 })
})
