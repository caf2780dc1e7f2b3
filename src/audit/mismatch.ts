// Describing a mismatch, for the store and for people. It is loaded when the first one is found.
import { createHash } from "node:crypto"
import type { Frame, Outcome, Step } from "../engine/index.ts"
import { type Difference, Differences } from "../inspect/differences.ts"
import type { Finder, NewMismatch } from "../store/mismatches.ts"
import { digest } from "../values/keys.ts"
import { SECOND } from "../values/limits.ts"
import { isDefinition } from "../values/spaces.ts"
import { jsonbSafe, printable } from "../values/text.ts"
import { innerToolsOf } from "./compare.ts"
import { signalsOf } from "./signals.ts"

const MOST_DIFFERENCES = 20
const SHOWN_BYTES = 500

function differencesOf({ definition }: Step, stored: Outcome, live: Outcome): Difference[] {
  if (!definition.store) return [{ path: "result", note: "it is kept out of the store" }]
  const redact = definition.redact.filter((field) => typeof field === "string")
  const found = new Differences({ size: SHOWN_BYTES, most: MOST_DIFFERENCES, deadline: Date.now() + SECOND, redact })
  found.compare("result", stored.text ?? "", live.text ?? "")
  const left = found.count - found.listed.length
  return left > 0 ? [...found.listed, { path: "result", note: `${left} more places differ` }] : found.listed
}

export function mismatchOf(frame: Frame, step: Step, stored: Outcome, live: Outcome, finder: Finder): NewMismatch {
  const { key, definition } = step.call
  const reads = stored.reads.map(([space]) => space).filter((space) => !isDefinition(space))
  const hash = createHash("sha256")
    .update(stored.text ?? "")
    .digest("hex")
  return {
    id: digest(`${key} ${stored.at} ${definition.store ? hash : ""}`),
    tool: step.tool,
    args: step.shownArgs(),
    task_key: frame.task && printable(frame.task.run.key),
    reads,
    differences: jsonbSafe(JSON.stringify(differencesOf(step, stored, live))),
    found_by: finder,
    read_at: stored.at,
    result: {
      key,
      hash,
      oldest: stored.oldest,
      at: JSON.stringify(stored.at),
      lineage: definition.lineage,
      space: reads[0] ?? "",
      inner: innerToolsOf(stored),
      signals: signalsOf(step.tool, stored),
    },
  }
}

export function warningOf({ tool, reads }: NewMismatch): string {
  const cause =
    reads.length > 0
      ? `no write to ${reads.slice(0, 5).join(", ")} was seen. Check its \`reads\`, or give it a \`ttl\``
      : "it reads no key space. Give it `reads` or a `ttl`"
  return `Mismatch: "${tool}" now gives another result than the stored one, though ${cause}. \`reprise mismatches\` shows what differed.`
}
