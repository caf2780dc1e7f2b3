import fc from "fast-check"
import { describe, expect, test } from "vitest"
import { compressText, compressToolResult, expandJson } from "../../src/compress/index.ts"
import { pack } from "../../src/compress/json/pack.ts"
import { readTree } from "../../src/compress/json/read.ts"

// Documents are generated as text, so that they can hold what JSON.parse would lose.
const lookalikes = [
  "",
  "1",
  "-0",
  "1e5",
  "007",
  "true",
  "null",
  "a b",
  "a:b",
  "*",
  "(a)",
  "[1]",
  "a;b",
  "__proto__",
  "2",
]
const string = fc
  .oneof(
    fc.constantFrom(...lookalikes),
    fc.string({ unit: fc.constantFrom(...'a1:*;,"\\()[]{} \n\u00a0\u2028\ufeff\ud800\0é'.split("")), maxLength: 4 }),
    fc.string({ unit: "binary", maxLength: 6 }),
  )
  .map((value) => JSON.stringify(value))
const number = fc.oneof(
  fc.bigInt().map(String),
  fc.double({ noNaN: true, noDefaultInfinity: true }).map(String),
  fc.constantFrom("-0", "1.0", "1.50", "1E400", "0.1000000000000000000001"),
)
const list = (items) => `[${items.join(",")}]`
const object = (entries) => `{${entries.map((entry) => entry.join(":")).join(",")}}`
const few = (item, minLength = 0) => fc.array(item, { minLength, maxLength: 3 })

function json(depth) {
  const scalar = fc.oneof(string, number, fc.constantFrom("true", "false", "null"))
  if (depth === 0) return scalar
  const inner = json(depth - 1)
  const like = (keys, cell) => fc.tuple(...keys.map((key) => fc.tuple(fc.constant(key), cell))).map(object)
  const table = fc.tuple(few(string), few(string), fc.boolean()).chain(([keys, nestedKeys, nested]) => {
    const row = like(keys, nested ? like(nestedKeys, inner) : inner)
    return fc.oneof(few(row, 2).map(list), few(fc.tuple(string, row), 2).map(object), few(few(row).map(list)).map(list))
  })
  return fc.oneof(scalar, few(inner).map(list), few(fc.tuple(string, inner)).map(object), table)
}

describe("every value is recoverable", () => {
  test("from the packed form, even where it is not the shortest", () => {
    fc.assert(
      fc.property(json(2), (text) => {
        const packed = pack(readTree(text))
        // Through UTF-8, as on the way to a model: a bare lone surrogate would not survive it.
        expect(expandJson(Buffer.from(packed).toString())).toBe(text)
      }),
      { seed: 1, numRuns: 1500 },
    )
  })

  test("from what compressText returns, which is never longer", async () => {
    await fc.assert(
      fc.asyncProperty(json(2), async (text) => {
        const result = await compressText(text)
        expect(expandJson(result.text)).toBe(text)
        expect(result).toMatchObject({ format: "json", dropped: [], factsKept: 1 })
        expect(result.compressionRatio).toBeGreaterThanOrEqual(1)
      }),
      { seed: 2, numRuns: 300 },
    )
  })

  test("with big numbers, duplicate keys and integer keys as written", async () => {
    const { text } = await compressText('{"b": 12345678901234567890, "2": 1.50, "1": "1.50", "b": "caf\\u00e9"}')
    expect(text).toBe('{b:12345678901234567890 2:1.50 1:"1.50" b:café}')
    expect(expandJson(text)).toBe('{"b":12345678901234567890,"2":1.50,"1":"1.50","b":"café"}')
  })
})

const rows = [
  { id: 1, city: "San Diego", zip: "02134", size: { w: 2, h: 3 } },
  { id: 2, city: "Austin", zip: "78750", size: { w: 4, h: 5 } },
]
const table = '[(id city zip size{w h})\n1 "San Diego" "02134" 2 3\n2 Austin "78750" 4 5]'

test.each([
  ["compact JSON", JSON.stringify(rows)],
  ["JSON saved on Windows", `\ufeff${JSON.stringify(rows, null, "\t").replaceAll("\n", "\r\n")}\r\n`],
  ["JSON Lines", `${rows.map((row) => JSON.stringify(row)).join("\r\n\r\n")}\n`],
])("%s becomes a table", async (_, input) => {
  expect((await compressText(input)).text).toBe(table)
})

test.each([
  [{ s: { w: 1, h: 2 }, l: { w: 3, h: 4 } }, "{(w h)\ns:1 2\nl:3 4}"],
  [[[{ w: 1 }, { w: 2 }], [], [{ w: 3 }]], "[(w)*\n[1\n2]\n[]\n[3]]"],
  [[{ a: [{ w: 1 }, { w: 2 }] }, { a: null }], "[(a)\n[(w); 1; 2]\nnull]"],
  [[{ a: 1 }, { b: 1 }], "[{a:1} {b:1}]"],
])("packs %j", (value, packed) => {
  expect(pack(readTree(JSON.stringify(value)))).toBe(packed)
})

test("prose inside JSON is a value like any other", async () => {
  const note = "Please note that the parcel is late. ".repeat(5)
  expect(JSON.parse(expandJson(await compressToolResult({ note })))).toEqual({ note })
})

test.each([
  ["nested past the limit", `${"[".repeat(50_000)}${"]".repeat(50_000)}`],
  ["cut short", JSON.stringify(rows, null, 2).slice(0, -9)],
  ["only nearly valid", '{"a": 1 "b": two}'],
])("JSON that is %s comes back unchanged", async (_, text) => {
  expect(await compressText(text)).toMatchObject({ text, format: "text", compressionRatio: 1 })
})

test.each(["", "{a}", "[1", '["a', "[(a b)\n1]", "[()\n1]", "[1] 2", "[".repeat(50_000)])(
  "expandJson refuses broken input %#",
  (text) => expect(() => expandJson(text)).toThrow(/^Not packed JSON: expected .+ at character \d+/),
)

describe("compressToolResult", () => {
  test("takes a value or its text, and leaves the value whole", async () => {
    const value = structuredClone(rows)
    expect(await compressToolResult(value)).toBe(table)
    expect(await compressToolResult(JSON.stringify(value))).toBe(table)
    expect(value).toEqual(rows)
    expect(await compressToolResult("Transfer successful")).toBe("Transfer successful")
    expect(await compressToolResult(undefined)).toBe("")
  })

  test("never passes a value off as an empty object", async () => {
    const value = { r: /a+/, b: new Uint8Array([1]).buffer, h: new Headers({ a: "1" }), q: new URLSearchParams("a=2") }
    expect(JSON.parse(expandJson(await compressToolResult(value)))).toEqual({
      r: "/a+/",
      b: [1],
      h: [["a", "1"]],
      q: [["a", "2"]],
    })
    for (const rows of [Promise.resolve([1]), new Response("[1]"), new Set([1]).values()])
      await expect(compressToolResult({ rows })).rejects.toThrow("rows has not been read yet")
  })

  test("spells out what JSON.stringify would lose", async () => {
    const value = { n: 2n ** 64n, m: new Map([["a", 1]]), s: new Set([1]), x: Number.NaN, e: new Error("late") }
    expect(JSON.parse(expandJson(await compressToolResult(value)))).toEqual({
      n: "18446744073709551616",
      m: [["a", 1]],
      s: [1],
      x: "NaN",
      e: { name: "Error", message: "late" },
    })
  })
})
