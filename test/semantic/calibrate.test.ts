import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { afterAll, expect, test } from "vitest"
import { calibrate, formatCalibration, readPairs } from "../../src/semantic/index.ts"

const folder = mkdtempSync(join(tmpdir(), "reprise-pairs-"))
afterAll(() => rmSync(folder, { recursive: true }))
function read(content) {
  writeFileSync(join(folder, "pairs.jsonl"), content)
  return readPairs(join(folder, "pairs.jsonl"))
}

test("counts hits and wrong hits per threshold, with the guards and without", async () => {
  const scores = { "password reset steps": 0.85, "Q3 revenue": 0.99, "delete my account history": 0.92 }
  const embed = async (texts) => texts.map((text) => [scores[text] ?? 1, Math.sqrt(1 - (scores[text] ?? 1) ** 2)])
  const report = await calibrate(
    [
      { a: "how do I reset my password", b: "password reset steps", same: true },
      { a: "Q2 revenue", b: "Q3 revenue", same: false },
      { a: "delete my account", b: "delete my account history", same: false },
      { a: "short", b: "long ".repeat(200), same: false },
    ],
    { embedder: { id: "table", embed }, thresholds: [0.95, 0.8] },
  )
  expect(report).toMatchObject({ pairs: 4, same: 1, unmatchable: 1 })
  expect(report.rows).toEqual([
    { threshold: 0.8, hits: 2, wrongHits: 1, cosineAlone: { hits: 3, wrongHits: 2 } },
    { threshold: 0.95, hits: 0, wrongHits: 0, cosineAlone: { hits: 1, wrongHits: 1 } },
  ])
  expect(formatCalibration(report)).toMatch(/0\.8 +2 +1 \(50\.0%\) +3 +2 \(66\.7%\)/)
})

const one = '{"a":"x","b":"y","same":true}'
const two = '{"a":"x","b":"é","same":false}'
test.each([
  `${one}\n${two}`,
  `\uFEFF${one}\r\n\r\n${two}\r\n`,
  `# mine\n${one},\n  ${two},`,
  `\uFEFF[\n${one},\n${two}\n]`,
  '{"A":"x","B":"y","Same":"Yes","id":4}\n{"a":"x","b":"é","same":0}',
])("reads %j", async (content) => {
  expect(await read(content)).toEqual([JSON.parse(one), JSON.parse(two)])
})

test.each([
  ["", /no pairs found/],
  [`${one}\nx,y,true`, /line 2 is not JSON/],
  [`${one}\n\n{"a":"x","same":true}`, /line 3: "b" must be a text/],
  ['{"a":"x","b":"y","same":"maybe"}', /line 1: "same" must be true or false, not "maybe"/],
  ["[null]", /item 1: "a"/],
  [Buffer.from(two, "latin1"), /not UTF-8/],
])("refuses %j, and says where", async (content, message) => {
  await expect(read(content)).rejects.toThrow(message)
})
