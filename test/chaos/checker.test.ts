// The checker passes a sound history, and catches each way of doctoring it.
import { expect, test } from "vitest"
import { check } from "./checker.ts"

const run = (run, parts, start, recorded) => ({ type: "run", key: "k", run, parts, start, end: start + 5, recorded })
const changed = (write, cell, at) => ({ type: "changed", write, worker: "w", cell, version: 1, start: 0, at })
const read = (cell, version, start, taskStart) => ({ type: "read", cell, version, start, taskStart })

const sound = [
  changed("returned", 1, 5),
  { type: "ended", write: "returned", at: 10, isStored: true },
  changed("threw", 2, 5),
  { type: "ended", write: "threw", at: 10, isStored: false },
  changed("died", 3, 5),
  changed("outlived its lease", 4, 150),
  { type: "killed", worker: "w", at: 200 },
  read(1, 0, 9),
  read(1, 1, 11),
  read(1, 0, 900, 9),
  read(3, 0, 199),
  read(4, 0, 300),
  { type: "receipt", act: "a", effect: "e" },
  { type: "effect", act: "a", effect: "e" },
  { type: "effect", act: "a", effect: "e" },
  { type: "answer", wanted: "ann", answer: "ann" },
  { type: "abandoned", run: "r0" },
  run("fenced", ["fenced", "fenced"], 0, false),
  run("r1", ["r1", "r1"], 1, true),
  run("r2", ["r1", "r1"], 10, true),
  { ...run("r3", ["r3", "r3"], 20, false), isOutage: true },
  { type: "error", name: "WriteInDoubt" },
]
const audit = { type: "audit", key: "k", parts: ["r1", "r1"] }

function kindsIn(history) {
  const { violations } = check(history, { leaseMs: 100, batchSize: 2 })
  return Object.keys(violations).filter((kind) => violations[kind].length > 0)
}

test("a sound history passes", () => expect(kindsIn([...sound, audit])).toEqual([]))

test.each([
  ["staleReads", "after a write returned", read(1, 0, 11)],
  ["staleReads", "after a write threw", read(2, 0, 11)],
  ["staleReads", "after its writer died", read(3, 0, 201)],
  ["staleReads", "in a task that began after the write", read(1, 0, 12, 11)],
  ["staleReads", "more than a second into a replay", read(1, 0, 1011, 9)],
  ["wrongResults", "made for another caller", { type: "answer", wanted: "bob", answer: "ann" }],
  ["doubledWrites", "a second effect", { type: "effect", act: "a", effect: "f" }],
  ["doubledWrites", "the receipt of another effect", { type: "receipt", act: "a", effect: "f" }],
  ["doubledWrites", "a receipt without an effect", { type: "receipt", act: "b", effect: "f" }],
  ["partialTrajectories", "steps of two runs", run("r4", ["r1", "r4"], 30, true)],
  ["partialTrajectories", "steps of a run that threw", run("r4", ["r0", "r0"], 0, false)],
  ["partialTrajectories", "a missing step", { ...audit, parts: ["r1"] }],
  ["lostCommits", "a later run that was live", run("r4", ["r4", "r4"], 30, false)],
  ["lostCommits", "two acknowledged recordings", run("r4", ["r4", "r4"], 2, true)],
  ["lostCommits", "gone at the end", { ...audit, parts: undefined }],
  ["unexpectedErrors", "a defect", { type: "error", name: "TypeError" }],
])("%s: %s", (kind, _, event) => expect(kindsIn([...sound, audit, event])).toEqual([kind]))
