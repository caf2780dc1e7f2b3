// Times compressText at 1 MB and 10 MB, on ordinary input and on shapes that make tokenizers and patterns quadratic.
// Fails if ten times the input takes over thirty times as long (quadratic would be a hundred).
// Usage: node scripts/compress-scaling.mjs [SHAPE...]
import assert from "node:assert/strict"
import { compressText } from "reprise/compress"

const MAX_GROWTH = 30
const NOISE_FLOOR_MS = 100

let seed = 1
const random = (below) => (seed = (seed * 48271) % 2147483647) % below
const letters = (length) => Array.from({ length }, () => String.fromCharCode(97 + random(26))).join("")
const vocabulary = Array.from({ length: 3000 }, () => letters(3 + random(6)))
const word = () => vocabulary[random(1 + random(vocabulary.length))]
const record = (i) => JSON.stringify({ id: i, name: `${word()} ${word()}`, size: { w: random(99), h: random(99) } })
function fill(size, part) {
  const parts = []
  for (let length = 0; length < size; length += parts.at(-1).length) parts.push(part(parts.length))
  return parts.join("")
}

const shapes = {
  json: (size) => `[${fill(size, (i) => `${record(i)}, `)}${record(0)}]`,
  "json-lines": (size) => fill(size, (i) => `${record(i)}\n`),
  "deep-json": (size) => `${'{"a":'.repeat(400)}"${fill(size, () => `${word()} `)}"${"}".repeat(400)}`,
  prose: (size) => fill(size, (i) => `The ${Array.from({ length: 12 }, word).join(" ")}.${i % 5 ? " " : "\n\n"}`),
  log: (size) => fill(size, () => `ERROR worker ${random(3)} could not reach the ${vocabulary[random(4)]} queue\n`),
  "one-sentence": (size) => fill(size, () => "Basically, the payment gateway service ") + "failed.",
  "one-word": (size) => fill(size, () => letters(100)),
  spaces: (size) => `a${" ".repeat(size)}b.`,
  digits: (size) => `["${"1".repeat(size)}x"]`,
  "open-quotes": (size) => `${fill(size, () => "a “b ‘c 'd ")}end.`,
}

async function time(text) {
  const start = performance.now()
  await compressText(text)
  return performance.now() - start
}

await compressText("Load the vocabulary.")
for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(shapes)) {
  assert(name in shapes, `The shapes are: ${Object.keys(shapes).join(", ")}.`)
  const small = await time(shapes[name](1e6))
  const large = await time(shapes[name](1e7))
  console.log(`${name.padEnd(13)} 1 MB ${small.toFixed(0).padStart(5)} ms   10 MB ${large.toFixed(0).padStart(6)} ms`)
  assert(large <= MAX_GROWTH * Math.max(small, NOISE_FLOOR_MS), `${name} grows faster than its input.`)
}
