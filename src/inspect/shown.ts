// Stored text as people are shown it: plain JSON, with secrets masked, cut to a size.
import * as Option from "effect/Option"
import { type Recorded, revive } from "../engine/index.ts"
import { readableJson } from "../values/readable.ts"
import { wholeNumber } from "./request.ts"

export interface Sized {
  /** About how much of each result is shown. Default: 4,096. */
  readonly maxBytes?: number | undefined
}

export const sizeOf = ({ maxBytes }: Sized): number => wholeNumber(maxBytes, "maxBytes", 4096, 2 ** 30)

type Stored = string | null | undefined

/** The value with its secrets. It is for comparing, and must never be shown. */
export const storedValue = (text: Stored): unknown => (text ? Option.getOrNull(revive(text, undefined, true)) : null)
const masked = (value: unknown, maxBytes: number, redact: readonly string[] = []) =>
  readableJson(value, { redact, maxBytes })

/** The masked value, cut to about `maxBytes`. Null if there is no text. */
export const readable = (text: Stored, maxBytes = Number.POSITIVE_INFINITY, redact?: readonly string[]): unknown =>
  JSON.parse(masked(storedValue(text), maxBytes, redact))

/** Like `readable`, but it also says whether anything was cut. Finding that out takes a second pass. */
export function excerpt(text: Stored, maxBytes: number): { value: unknown; isCut: boolean } {
  const value = storedValue(text)
  const json = masked(value, maxBytes)
  // `readableJson` counts four bytes for each value, so text much shorter than the limit may still be cut.
  const isCut = (text?.length ?? 0) * 4 > maxBytes && json !== masked(value, maxBytes * 2 + 8)
  return { value: JSON.parse(json), isCut }
}

/** For a step that is an inner task in the same namespace, the key of that task. */
export function innerKeyOf({ kind, args }: Pick<Recorded, "kind" | "args">): string | undefined {
  const given = kind === "task" && storedValue(args)
  const [key]: unknown[] = Array.isArray(given) ? given : []
  return typeof key === "string" && key !== "" ? key : undefined
}
