// Settling a write in doubt by hand. migrations/routines/resolutions.sql decides whether an answer applies.
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { encode, shownForm } from "../../values/codec.ts"
import { InvalidInput, type RepriseError } from "../../values/errors.ts"
import { printable } from "../../values/text.ts"
import * as is from "../rules/fields.ts"
import type { Engine } from "../state/engine.ts"

/** What someone found out about a write in doubt. */
export interface Resolution {
  /** `"done"`: it took effect, and later tries get `result`. `"retry"`: it did not, and the next try runs it. */
  readonly outcome: "done" | "retry"
  readonly result?: unknown
  /** The try that this is about, from the error or the receipt. It is required once an earlier try has been resolved. */
  readonly try?: number | undefined
  /** Replaces an earlier answer about the same try, or a stored result. */
  readonly correct?: boolean | undefined
  /** A receipt's id is unique in the store, so this only narrows where it may be found. */
  readonly namespace?: string | undefined
}

const outcome = is.oneOf("done", "retry")
const fields = {
  outcome,
  result: is.anything,
  try: is.wholeFrom(1),
  correct: is.flag,
  namespace: { decode: is.namespace.decode },
}

const TO_CORRECT = "If that is wrong, add `correct: true` (--correct in the command)."

const obstacles: Record<string, string> = {
  unknown: "does not exist. The view reprise.receipts lists them.",
  outdated:
    "has had another try since the one that this answer is about, or has no such try. Run `reprise resolve` to see its latest try, and answer that one.",
  unnamed:
    "has been tried again since it was last resolved, so say which try this answer is about: add `try` (--try in the command). The error and `reprise resolve` show its number.",
  running: "belongs to a write that is still running. Wait until it ends or its process is gone.",
  done: "belongs to a write that is known to have run, so it cannot be retried.",
  known: `holds the result that its tool gave. ${TO_CORRECT}`,
  answered: `has been given another answer for this try. ${TO_CORRECT}`,
}

export const resolve = Effect.fnUntraced(function* (
  engine: Engine,
  id: string,
  resolution: Resolution,
): Effect.fn.Return<void, RepriseError> {
  const receipt = printable(String(id))
  const given = yield* Effect.fromResult(is.decodeOptions(fields, resolution, "resolve()"))
  const state = yield* Effect.fromResult(outcome.decode(resolution.outcome, "outcome"))
  const encoded = Result.mapError(
    encode(given.result),
    (why) => new InvalidInput("result", `cannot be stored: ${why}.`),
  )
  const value = state === "done" ? yield* Effect.fromResult(encoded) : undefined
  const answer = yield* engine.store.resolve({
    receipt,
    state,
    value,
    shown: value && shownForm(value),
    namespace: given.namespace,
    try: given.try,
    corrects: given.correct === true,
  })
  if (answer !== "ok") return yield* new InvalidInput(`Receipt ${receipt}`, obstacles[answer] ?? answer)
})
