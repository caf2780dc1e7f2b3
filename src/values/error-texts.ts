// An error as the store keeps it for people: its name, its message and its causes, with secrets masked.
import { isNativeError } from "node:util/types"
import * as Option from "effect/Option"
import { isObjectOrArray } from "effect/Predicate"
import { readableJson } from "./readable.ts"
import { MASK, maskText } from "./secrets.ts"
import { printable } from "./text.ts"

/** The call that threw. */
export interface Thrower {
  readonly args: readonly unknown[]
  readonly definition: { readonly redact: ReadonlyArray<string | number>; readonly store: boolean }
}

const LINE_LENGTH = 2000
const MAX_ERRORS = 5
/** How many of a call's values are looked for in a text, and how long one must be to count as a secret there. */
const MAX_VALUES = 10_000
const SHORTEST_SECRET = 4
const CAUSED_BY = "\nCaused by: "

const isError = (value: unknown): value is Error => isNativeError(value) || value instanceof Error

/** The error and all those inside it, since a job may wrap one, or gather one for each tenant. */
export function unfold(error: unknown, isWhole: (error: unknown) => boolean = () => false): unknown[] {
  const found = new Set([error])
  for (const each of found) {
    if (isWhole(each)) continue
    if (each instanceof AggregateError) for (const inner of each.errors) found.add(inner)
    if (isError(each) && each.cause !== undefined) found.add(each.cause)
  }
  return [...found]
}

/** An error may quote a secret argument, as in "invalid key sk-1234". This masks each such quote. */
export function withoutSecretsOf({ args, definition }: Thrower, text: string): string {
  const values = new Set<unknown>(args)
  let shown: string | undefined
  for (const value of values) {
    if (isObjectOrArray(value) && !ArrayBuffer.isView(value))
      for (const inner of Object.values(value).slice(0, MAX_VALUES - values.size)) values.add(inner)
    const quoted = typeof value === "string" || typeof value === "number" ? String(value) : ""
    if (quoted.length < SHORTEST_SECRET || !text.includes(quoted)) continue
    shown ??= readableJson(args, { redact: definition.redact })
    if (!shown.includes(JSON.stringify(quoted).slice(1, -1))) text = text.replaceAll(quoted, MASK)
  }
  return text
}

/** Anything can be thrown, also an object whose getters throw. */
const lineOf = Option.liftThrowable((error: unknown, thrower: Thrower | undefined): string => {
  const name = isError(error) ? String(error.name) : "Thrown"
  // What such a tool returns stays out of the store, and its errors may quote that.
  if (thrower?.definition.store === false) return name
  // A tagged error of Effect often has fields and no message.
  const fields = isError(error) ? Object.fromEntries(Object.entries(error).filter(([key]) => key !== "_tag")) : error
  const said = isError(error) ? error.message : typeof error === "string" && error
  const message = said || readableJson(fields, { redact: [], maxBytes: LINE_LENGTH })
  const line = message === "{}" ? name : `${name}: ${message}`
  return thrower ? withoutSecretsOf(thrower, line) : line
})

function shortened(text: string): string {
  const masked = maskText(text)
  return printable(masked.length > LINE_LENGTH ? `${masked.slice(0, LINE_LENGTH)}…` : masked)
}

/** Only the step that threw an error knows which arguments to mask. The steps and the run around it reuse its text. */
export class ErrorTexts {
  readonly #known = new WeakMap<object, string>()

  of(error: unknown, thrower?: Thrower): string {
    const known = (each: unknown) => (isObjectOrArray(each) ? this.#known.get(each) : undefined)
    const text = unfold(error, (each) => known(each) !== undefined)
      .slice(0, MAX_ERRORS)
      .map((each) => known(each) ?? shortened(Option.getOrElse(lineOf(each, thrower), () => "Thrown")))
      .join(CAUSED_BY)
    if (thrower && isObjectOrArray(error)) this.#known.set(error, text)
    return text
  }

  /** Gives an error the text that a client sent for it. */
  worded<E extends object>(error: E, text: string | undefined): E {
    if (text !== undefined) this.#known.set(error, text.split(CAUSED_BY, MAX_ERRORS).map(shortened).join(CAUSED_BY))
    return error
  }
}

/** Whether one error's text is the other's, or is among its causes. */
export const holdsError = (outer: string, inner: string): boolean =>
  `${CAUSED_BY}${outer}${CAUSED_BY}`.includes(`${CAUSED_BY}${inner}${CAUSED_BY}`)
