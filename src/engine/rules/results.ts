// From a tool's result to stored text and back, through its `output` schema if it has one.
import { isDeepStrictEqual } from "node:util"
import { isPromise } from "node:util/types"
import * as Cause from "effect/Cause"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import * as Result from "effect/Result"
import * as SchemaParser from "effect/SchemaParser"
import { decode, encode } from "../../values/codec.ts"
import { digest } from "../../values/keys.ts"
import { asFlavour, splitChunks } from "../../values/stream.ts"
import { printable } from "../../values/text.ts"
import { messageOf } from "../../values/thrown.ts"
import type { Verdict } from "./basis.ts"
import type { Definition } from "./definition.ts"
import type { Output } from "./options.ts"
import type { Outcome } from "./outcome.ts"

/** Stands for a stream that has been read to its end. */
export class Streamed {
  readonly text: Result.Result<string, string>
  /** `cacheIf` refused one of its chunks. */
  readonly isRefused: boolean

  constructor(text: Result.Result<string, string>, isRefused: boolean) {
    this.text = text
    this.isRefused = isRefused
  }
}

const one = (text: string, output: Output | undefined): unknown =>
  output ? SchemaParser.decodeUnknownSync(output)(decode(text)) : decode(text)

async function* replayChunks(chunks: readonly unknown[]): AsyncGenerator<unknown, void> {
  yield* chunks
}

/** A copy of the result, or none if the text is damaged or no longer fits the schema. A trace takes a stream as a list. */
export const revive: (text: string, output: Output | undefined, forTrace?: boolean) => Option.Option<unknown> =
  Option.liftThrowable((text: string, output: Output | undefined, forTrace = false) => {
    const stream = splitChunks(text)
    if (!stream) return one(text, output)
    const chunks = stream.texts.map((chunk) => one(chunk, output))
    return forTrace ? chunks : asFlavour(stream.flavour, replayChunks(chunks))
  })

export const resultOf = ({ text }: Outcome, output: Output | undefined, forTrace = false): Option.Option<unknown> =>
  text === undefined ? Option.none() : revive(text, output, forTrace)

/** The text, or why the result cannot be stored faithfully. */
export function preserve(value: unknown, output: Output | undefined): Result.Result<string, string> {
  if (value instanceof Streamed) return value.text
  if (!output) return encode(value)
  const encoded = Result.try(() => SchemaParser.encodeUnknownSync(output)(value))
  if (Result.isFailure(encoded)) return Result.fail("the result does not fit the `output` schema")
  return Result.flatMap(encode(encoded.success), (text) =>
    Option.exists(revive(text, output), (copy) => isDeepStrictEqual(copy, value))
      ? Result.succeed(text)
      : Result.fail("the `output` schema does not bring the result back whole"),
  )
}

/** Whether `cacheIf` lets a result, or a chunk of one, be reused. One that throws, or answers later, does not. */
export function accepts({ cacheIf }: Pick<Definition, "cacheIf">, value: unknown): boolean {
  if (value instanceof Streamed) return !value.isRefused
  if (!cacheIf) return true
  const verdict = Result.getOrUndefined(Result.try(() => cacheIf(value)))
  return Boolean(verdict) && !isPromise(verdict)
}

/** Whether `retryIf` says that a write's failure proves that nothing happened. */
export const didNothing = ({ retryIf }: Pick<Definition, "retryIf">, failure: unknown): boolean =>
  Result.getOrUndefined(Result.try(() => retryIf?.(failure))) === true

export const errorName = (error: unknown): string =>
  error instanceof Error && /^[\w.]{1,80}$/.test(error.name) ? error.name : "an error"

/** The kind of failure as one word, which never holds any data of the call. */
export const errorTypeOf = (exit: Exit.Exit<unknown, unknown>): string | undefined => {
  if (Exit.isSuccess(exit)) return undefined
  if (Cause.hasInterruptsOnly(exit.cause)) return "Interrupted"
  const name = errorName(Cause.squash(exit.cause))
  return name.includes(" ") ? undefined : name
}

/**
 * What is kept of how a tool ended. `problem` says why a result could not be stored. The digest in `print` also
 * covers the step's `slot`, so that a private result cannot be found in a table of known digests.
 */
export function verdictOn(
  definition: Definition,
  slot: string,
  exit: Exit.Exit<unknown, unknown>,
): Verdict & { readonly problem?: string } {
  if (Exit.isFailure(exit)) {
    const error = Cause.squash(exit.cause)
    const barred = Cause.hasInterruptsOnly(exit.cause) ? "it was interrupted" : `it failed with ${errorName(error)}`
    const print = error instanceof Error ? digest(slot + messageOf(error)) : undefined
    return { text: undefined, status: "failed", barred, taint: "failure", print }
  }
  const stored = preserve(exit.value, definition.output)
  const text = Result.getOrUndefined(stored)
  const print = text && !definition.store ? digest(slot + text) : undefined
  if (!accepts(definition, exit.value))
    return { text, status: "failed", barred: "cacheIf refused its result", taint: "failure", print }
  if (Result.isSuccess(stored)) return { text, status: "ok", print }
  const problem = printable(stored.failure)
  return { text, status: "ok", barred: `it cannot be stored: ${problem}`, problem }
}
