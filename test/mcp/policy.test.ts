import { execFileSync } from "node:child_process"
import { writeFileSync } from "node:fs"
import { expect, test } from "vitest"
import { adviceOn } from "../../src/mcp/proxy/advice.ts"
import { markedIn } from "../../src/mcp/proxy/headers.ts"
import { readPolicy } from "../../src/mcp/proxy/policy.ts"
import { cli, policyFile } from "./support.ts"

const typed = '// mine\r\n{ "ttl": "5 Minutes", "tools": { "pay": { "once": ["id"], "writes": "orders/{id}", }, }, }'

test.each(["utf8", "utf16le"])("reads a policy as an editor saves it, in %s", (encoding) => {
  const file = policyFile("")
  writeFileSync(file, `\ufeff${typed}`, encoding)
  expect(readPolicy(file)).toEqual({
    ttl: 300_000,
    tools: new Map([["pay", { kind: "write", once: ["id"], writes: ["orders/{id}"] }]]),
  })
})

test.each([
  ["", "line 1: this is not JSON"],
  ['{\n"ttl": "5m"\n"tools": {} }', "line 3: this is not JSON (comma expected)"],
  ["[]", "the policy must be an object"],
  ['{\n"tool": {} }', 'line 2: "tool" is not a setting of the policy'],
  ['{ "tools": { "a": {\n\n"ttl": 300 } } }', "line 3: tools.a.ttl is 300. Give a duration with its unit"],
  ['{ "tools": { "a": {},\n"a": {} } }', "line 2: tools.a is given twice"],
  ['{ "tools": { "a": { "kind": "reed" } } }', "tools.a.kind must be one of"],
  ['{ "tools": { "a": { "once": true } } }', 'tools.a.once must be false, "session"'],
  ['{ "tools": { "a": { "once": [] } } }', "tools.a.once must name at least one argument"],
  ['{ "tools": { "a": { "kind": "read", "writes": [] } } }', "tools.a.writes does not apply to a read"],
  ['{ "tools": { "a": { "once": false, "ttl": "1m" } } }', "tools.a.ttl does not apply to a write"],
  ['{ "tools": { "a": { "reads": ["x/{id"] } } }', "tools.a.reads has a stray brace"],
  ["[".repeat(100_000), "nested too deeply"],
])("refuses mistake %#", (text, message) => expect(() => readPolicy(policyFile(text))).toThrow(message))

test("an argument may be spelt with a dollar sign", () => {
  const { tools } = readPolicy(policyFile({ tools: { pay: { writes: "orders/${id}" } } }))
  expect(tools.get("pay").writes).toEqual(["orders/{id}"])
})

test("--check prints a policy that reads back the same", () => {
  const file = policyFile({ ttl: "90 min", tools: { a: { ttl: 0 }, b: { ttl: "forever" }, c: { once: ["id"] } } })
  const printed = execFileSync(process.execPath, [cli, "mcp", "--check", "--config", file], { encoding: "utf8" })
  expect(readPolicy(policyFile(printed))).toEqual(readPolicy(file))
})

test("a ttl that can reuse nothing is pointed out", () => {
  const tool = { name: "get", inputSchema: {} }
  expect(adviceOn({ ttl: 1 }, [tool])).toEqual([expect.stringContaining("marks no tool read-only")])
  expect(adviceOn({ ttl: 1 }, [{ ...tool, annotations: { readOnlyHint: true } }])).toEqual([])
  expect(adviceOn({ ttl: 1, tools: new Map([["get", { kind: "read" }]]) }, [tool])).toEqual([])
})

test("a tool's header markings are valid only on scalars under plain properties", () => {
  const marked = (properties) => markedIn({ inputSchema: { properties } })
  const region = { type: "string", "x-mcp-header": "Region" }
  expect(marked({ a: { properties: { b: region } } })).toEqual([{ header: "mcp-param-region", path: ["a", "b"] }])
  for (const bad of [{ a: { items: region } }, { a: region, b: region }, { a: { ...region, type: "number" } }])
    expect(marked(bad)).toBeUndefined()
})
