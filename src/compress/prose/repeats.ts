// Says repeated content once. A repeat can be a fact of its own (a second order that "was refunded in full", a third
// failed login), so neither its place nor its count is lost: a run becomes `[3 times: …]`, a scattered repeat `§1`.
import { groupBy } from "../../values/groups.ts"
import { type Edit, legendSaving } from "./edit.ts"
import { LOG_LINE, type Segment } from "./segments.ts"

/** The most segments in one turn of a run. It bounds the work for each segment. */
const MAX_PERIOD = 200
/** Shorter sentences stay in place: a reference would save little and cost the reader a look-up. */
const MIN_REFERENCE_SAVING = 4

/** Part of a wrapped sentence would be unreadable as a reference. */
const WHOLE_SENTENCE = /^[^a-z].*[.!?。！？]$/

const joinSegments = (segments: readonly Segment[]): string =>
  segments.map(({ text, gap }, i) => (i === segments.length - 1 ? text : text + gap)).join("")

export function foldRuns(segments: readonly Segment[], edit: Edit): Segment[] {
  // Equal segments share an id, and code equals nothing.
  const ids = new Int32Array(segments.length).map((_, i) => i)
  const next = new Int32Array(segments.length)
  const seen = new Map<string, number>()
  for (const [i, { kind, text }] of segments.entries()) {
    if (kind === "code") continue
    const previous = seen.get(text)
    if (previous !== undefined) {
      next[previous] = i
      ids[i] = ids[previous] ?? i
    }
    seen.set(text, i)
  }

  const folded: Segment[] = []
  for (let start = 0; start < segments.length; ) {
    const period = (next[start] ?? 0) - start
    let matched = 0
    if (period > 0 && period <= MAX_PERIOD) while (ids[start + matched] === ids[start + period + matched]) matched++
    const times = matched === 0 ? 1 : 1 + Math.floor(matched / period)
    const end = start + (times > 1 ? times * period : 1)
    const run = segments.slice(start, end)
    start = end
    if (times > 1) {
      const turn = joinSegments(run.slice(0, period))
      const text = `[${times} times: ${turn}]`
      if (edit.countTokens(text) < edit.countTokens(joinSegments(run))) {
        edit.drop("repeat", turn, times - 1)
        folded.push({
          kind: run.every(({ kind }) => kind === "sentence") ? "sentence" : "line",
          text,
          gap: run.at(-1)?.gap ?? "",
        })
        continue
      }
    }
    for (const segment of run) folded.push(segment)
  }
  return folded
}

/** Leaves one turn of each run. A scorer sees too little of the original to confirm a count, and calls it made up. */
export function withoutCounts(text: string): string {
  const open: boolean[] = []
  return text.replace(/\[\d+ times: |[[\]]/g, (mark) => {
    if (mark === "]") return open.pop() ? "" : mark
    open.push(mark !== "[")
    return mark === "[" ? mark : ""
  })
}

export function referToRepeats(segments: readonly Segment[], edit: Edit): Segment[] {
  // A legal text has section signs of its own.
  const mark = ["§", "¶", "†"].find((sign) => !edit.original.includes(sign))
  if (!mark) return [...segments]
  const references = new Map<string, string>()
  const candidates = segments.filter(
    ({ kind, text }) => kind !== "code" && !text.includes("\n") && (WHOLE_SENTENCE.test(text) || LOG_LINE.test(text)),
  )
  for (const [text, { length: uses }] of groupBy(candidates, (segment) => segment.text)) {
    const short = `${mark}${references.size + 1}`
    if (uses < 2 || legendSaving(edit, short, text, uses) < MIN_REFERENCE_SAVING * uses) continue
    references.set(text, short)
    edit.legend.set(short, text)
    edit.drop("repeat", text, uses - 1)
  }
  return segments.map((segment, i) => {
    const text = segment.kind === "code" ? undefined : references.get(segment.text)
    // Where no space follows (as in Chinese), a digit after the reference would become part of it.
    const gap = segment.gap === "" && i < segments.length - 1 ? " " : segment.gap
    return text === undefined ? segment : { kind: "line", text, gap }
  })
}
