// Whether a live result shows a stored one to be wrong. Where the two may rightly differ, they are not compared.
import { isDeepStrictEqual } from "node:util"
import * as Effect from "effect/Effect"
import { checkReads, type Frame, isReusable, type Outcome, revive, type Step, toolOf } from "../engine/index.ts"
import { pause } from "./pause.ts"

/** A program that changes data and then calls `invalidate` gets this long to do so. */
export const GRACE_MS = 200

export const innerToolsOf = ({ versions = [] }: Outcome): string[] => versions.map(([lineage]) => toolOf(lineage))

/** False if it holds a write, or if it or a call inside it may have been made for a request in other words. */
export function isComparable({ engine }: Frame, { definition }: Step, stored: Outcome, isFromCache: boolean): boolean {
  if (!isReusable(stored) || stored.writes?.length) return false
  // The per-call cache keeps a result only under the request that it was made for.
  if (definition.semantic && !isFromCache) return false
  return !innerToolsOf(stored).some((tool) => engine.registry.find(tool)?.semantic)
}

/** The order of an object's keys is no difference. */
const isSame = (a: string, b: string): boolean =>
  a === b || isDeepStrictEqual(revive(a, undefined, true), revive(b, undefined, true))

/**
 * The verdict is "unknown" if the live call failed, was refused a write or saw a transaction, or if a write or an expiry
 * explains the difference. The marks are looked at after the live call, so a write that raced it is among them.
 */
export const compare = Effect.fnUntraced(function* (
  frame: Frame,
  stored: Outcome,
  live: Outcome,
): Effect.fn.Return<"right" | "wrong" | "unknown"> {
  if (!isReusable(stored) || !isReusable(live)) return "unknown"
  if (isSame(stored.text, live.text)) return "right"
  if (frame.engine.clock.now() >= stored.until) return "unknown"
  yield* pause(GRACE_MS)
  return (yield* isUntouched(frame, stored)) ? "wrong" : "unknown"
})

/** Unlike in a replay, a task's own writes count here. */
export const isUntouched = (frame: Frame, { reads }: Outcome): Effect.Effect<boolean> =>
  Effect.match(checkReads(frame, reads), { onSuccess: (reason) => !reason, onFailure: () => false })
