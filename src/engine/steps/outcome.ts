// What a step that has run leaves behind, and whether that may ever be served again.
import * as Cause from "effect/Cause"
import * as Exit from "effect/Exit"
import * as Result from "effect/Result"
import { digest } from "../../values/keys.ts"
import { FOREVER } from "../../values/limits.ts"
import type { Read } from "../../values/spaces.ts"
import { isStream } from "../../values/stream.ts"
import { printable } from "../../values/text.ts"
import { messageOf } from "../../values/thrown.ts"
import type { Outcome, Step, Write } from "../model.ts"
import type { Output } from "../options.ts"
import { spendOf } from "../usage.ts"
import { addRead } from "./inheritance.ts"
import { accepts, preserve, Streamed } from "./results.ts"
import { cacheTtl, isExcluded } from "./validity.ts"

type Verdict = Pick<Outcome, "text" | "status" | "barred" | "taint" | "print">
type Basis = Omit<Outcome, keyof Verdict | "at" | "ms">

/** An error's message may hold a token that nothing could recognise, so only its name is ever stored. */
export const errorName = (error: unknown): string =>
  error instanceof Error && /^[\w.]{1,80}$/.test(error.name) ? error.name : "an error"

function failed(step: Step, cause: Cause.Cause<unknown>): Verdict {
  const error = Cause.squash(cause)
  return {
    text: undefined,
    status: "failed",
    barred: Cause.hasInterruptsOnly(cause) ? "it was interrupted" : `it failed with ${errorName(error)}`,
    taint: "failure",
    print: error instanceof Error && !step.isStreamed ? digest(step.slot + messageOf(error)) : undefined,
  }
}

const adviceFor = (output: Output | undefined): string =>
  output
    ? "Its `output` schema must encode the whole result as plain data, which `Schema.toCodecJson(schema)` does."
    : "Return plain data, or give it an `output` schema."

function returned(step: Step, value: unknown): Verdict {
  const { output, name, kind, stream } = step.definition
  const stored = preserve(value, output)
  const text = Result.getOrUndefined(stored)
  if (!accepts(step.definition, value))
    return { text, status: "failed", barred: "cacheIf refused its result", taint: "failure" }
  if (Result.isSuccess(stored)) return { text, status: "ok" }

  const isStreamed = value instanceof Streamed || isStream(value)
  if (!isStreamed) step.unstored = value
  const problem = printable(stored.failure)
  const isMeantToBeReused = kind !== "task" && (kind === "write" ? step.definition.once : step.definition.ttl !== 0)
  if (isMeantToBeReused && (stream || !isStreamed))
    step.frame.engine.warn(`unstored ${name}`, `"${name}" cannot be replayed: ${problem}. ${adviceFor(output)}`)
  return { text, status: "ok", barred: `it cannot be stored: ${problem}` }
}

/** A write that has a lasting receipt is answered by that alone, whatever it read on the way. */
export function receiptBasis(
  step: Step,
  receipt: NonNullable<Write["receipt"]>,
): Basis & Pick<Verdict, "barred" | "taint"> {
  const basis = { reads: [], writes: [...(step.write?.spaces ?? step.writes)], cacheUntil: 0, oldest: FOREVER }
  if (!receipt.isLasting) return { ...basis, until: 0, barred: "it runs once per session", taint: "write" }
  const act = receipt.task === step.frame.task?.id ? (step.frame.act ?? receipt.act) : null
  return { ...basis, until: receipt.expiresAt, acts: [[receipt.id, step.definition.name, act]] }
}

function basisOf(step: Step, at: number): Basis & Pick<Verdict, "barred" | "taint"> {
  const { definition, inherited, write } = step
  if (write?.receipt) return receiptBasis(step, write.receipt)

  const ttl = isExcluded(step) ? 0 : definition.ttl
  let reads: Read[] = step.reads.map((space) => [space, step.stamp])
  if (inherited) {
    for (const space of step.reads) addRead(inherited, space, step.stamp)
    reads = [...inherited.reads]
  }
  const until = Math.min(at + (ttl ?? FOREVER), inherited?.until ?? FOREVER)
  const writes = [...(write?.spaces ?? []), ...(inherited?.writes ?? [])]
  const drifts = definition.kind === "read" || definition.kind === "step"
  const bar = write
    ? ({ barred: "it is a write that runs every time", taint: "write" } as const)
    : step.inside?.unfinished
      ? ({ barred: "a step inside it had not finished", taint: "write" } as const)
      : inherited
  return {
    reads,
    writes: writes.length > 0 ? writes : undefined,
    versions: inherited?.versions.size ? [...inherited.versions] : undefined,
    acts: inherited?.acts.length ? inherited.acts : undefined,
    until,
    cacheUntil: Math.min(until, at + cacheTtl(definition), inherited?.cacheUntil ?? FOREVER),
    oldest: Math.min(drifts ? at : FOREVER, inherited?.oldest ?? FOREVER),
    barred: bar?.barred,
    taint: bar?.taint,
  }
}

export function outcomeOf(step: Step, exit: Exit.Exit<unknown, unknown>, at: number, ms: number): Outcome {
  const verdict = Exit.isSuccess(exit) ? returned(step, exit.value) : failed(step, exit.cause)
  const basis = basisOf(step, at)
  const isPrivate = step.definition.store ? undefined : true
  return {
    reads: basis.reads,
    writes: basis.writes,
    versions: basis.versions,
    until: basis.until,
    cacheUntil: basis.cacheUntil,
    oldest: basis.oldest,
    text: verdict.text,
    at,
    ms: Math.round(ms * 1000) / 1000,
    status: verdict.status,
    barred: verdict.barred ?? basis.barred,
    taint: basis.taint === "write" ? "write" : (verdict.taint ?? basis.taint),
    // A write that failed was not performed, so it excuses nothing.
    acts: verdict.status === "ok" ? basis.acts : undefined,
    isPrivate,
    spend: spendOf(step),
    print: isPrivate && verdict.text ? digest(step.slot + verdict.text) : verdict.print,
  }
}
