import fc from "fast-check"
import { expect, test } from "vitest"
import { fromJson, toJson } from "../../src/http/json.ts"
import { shield, unshield } from "../../src/mcp/proxy/numbers.ts"
import { countValues } from "../../src/values/json.ts"

const seeded = { seed: 12, numRuns: 300 }
const text = fc.string({ unit: fc.constantFrom('"', "\\", ",", ":", "{", "[", " ", "-0", "12345678901234567890") })
const longInteger = fc.bigInt({ min: 2n ** 53n, max: 10n ** 30n }).chain((n) => fc.constantFrom(n, -n))
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(text, longInteger, fc.constantFrom(-0, 0.1, 1e300, 2 ** 53 - 1, null, true)),
    fc.array(tie("value"), { maxLength: 4 }),
    fc.dictionary(text, tie("value"), { maxKeys: 4, noNullPrototype: true }),
  ),
}))

test("numbers cross HTTP and MCP unchanged, whatever the strings around them hold", () => {
  fc.assert(
    fc.property(value, (sent) => {
      const json = toJson(sent)
      expect(fromJson(json)).toStrictEqual(sent)
      expect(unshield(JSON.stringify(JSON.parse(shield(json))))).toBe(json)
    }),
    seeded,
  )
})

test("what strings hold is not counted as values", () => {
  fc.assert(
    fc.property(text, (held) => countValues(JSON.stringify([held, { [held]: held }, 1])) === 8),
    seeded,
  )
})
