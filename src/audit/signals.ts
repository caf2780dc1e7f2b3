// How a mismatch reaches the memory of a session in another process. It marks a *signal* for each tool in the wrong
// result, which is a key space that no tool reads or writes.
import { crc32 } from "node:zlib"
import * as Effect from "effect/Effect"
import {
  type Call,
  checkReads,
  type Frame,
  OUTAGE,
  type Outcome,
  orElseInOutage,
  type Reason,
} from "../engine/index.ts"
import type { Op } from "../store/database.ts"
import { probesFor, type Read } from "../values/spaces.ts"
import { GRACE_MS, innerToolsOf } from "./compare.ts"

export const signalsOf = (tool: string, outcome: Outcome): string[] =>
  [tool, ...innerToolsOf(outcome)].map((each) => `mismatch:${crc32(each)}`)

export function recheck(frame: Frame, { definition }: Call, remembered: Outcome): Op<Reason | undefined> {
  const { reads, at, oldest } = remembered
  const signals = signalsOf(definition.name, remembered)
  if (reads.length > 0) {
    const stamp = reads.reduce((least, [, each]) => Math.min(least, each), Number.POSITIVE_INFINITY)
    return checkReads(frame, [...reads, ...signals.map((signal): Read => [signal, stamp])])
  }
  // A result without key spaces has no stamp, so the time decides. A wrong result was read at least the grace before
  // its mark. Half of that is allowed for the difference between this process's time and the store's.
  const { store, clock } = frame.engine
  const readAt = Math.min(at, oldest) - clock.aheadMs + GRACE_MS / 2
  const check = store.check(frame.namespace, probesFor(signals.map((signal): Read => [signal, 0])))
  const verdict = Effect.map(check, (marks): Reason | undefined =>
    signals.some((signal) => readAt < (marks?.get(`>${signal}`)?.at ?? 0))
      ? { _tag: "Barred", why: "it was outdated by a mismatch" }
      : undefined,
  )
  return orElseInOutage(frame.engine, verdict, OUTAGE)
}
