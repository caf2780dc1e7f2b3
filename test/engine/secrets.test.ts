import { expect, test } from "vitest"
import { readableJson } from "../../src/values/readable.ts"

const stored = (argument) => JSON.parse(readableJson([argument], { redact: ["code"] }))[0]
const MASK = "[redacted]"

test.each([
  [
    { tokens: ["hush"], to: "ann" },
    { tokens: [MASK], to: "ann" },
  ],
  [{ refresh_tokens: { ann: "hush", left: 2 } }, { refresh_tokens: { ann: MASK, left: 2 } }],
  [
    { name: "Authorization", value: "Basic hush" },
    { name: "Authorization", value: MASK },
  ],
  [
    { value: "hush", name: "Ours", key: "X-Api-Key" },
    { value: MASK, name: "Ours", key: "X-Api-Key" },
  ],
  [
    { Name: "DB_PASSWORD", Value: "hush" },
    { Name: "DB_PASSWORD", Value: MASK },
  ],
  [{ body: '{"password": "hu\\"sh", "n": 1}' }, { body: `{"password":"${MASK}","n":1}` }],
  [' [1, {"code": 7, "tokens": ["hush"]}]', `[1,{"code":"${MASK}","tokens":["${MASK}"]}]`],
  [JSON.stringify({ body: '{"pin":1}' }), JSON.stringify({ body: `{"pin":"${MASK}"}` })],
])("masks %j", (argument, expected) => {
  expect(stored(argument)).toEqual(expected)
})

test.each([
  [{ maxTokens: 5, tokens: 5, usage: { tokens: { input: 1 } } }],
  [{ name: "Accept", value: "text/html" }],
  ['{ "id": 12345678901234567890 }'],
  ['[INFO] "not JSON"'],
])("leaves %j as it is", (argument) => {
  expect(stored(argument)).toEqual(argument)
})

test("JSON text that is cut, or encoded many times over, stays masked and small", () => {
  const long = JSON.stringify([...Array(30).fill(1), { password: "hush" }, "x".repeat(500)])
  expect(readableJson([long], { redact: [], maxBytes: 100 })).toMatch(/^[^h]{90,120}$/)
  let text = '{"password":"hush"}'
  for (let i = 0; i < 60; i++)
    text = `{"pin":1,"a":"${text.replace(/["\\]/g, (c) => (c === '"' ? "\\u0022" : "\\u005c"))}"}`
  expect(stored(text).length).toBeLessThan(text.length * 4)
})
