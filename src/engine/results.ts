// From a tool's result to stored text and back, through its `output` schema if it has one.
import { isDeepStrictEqual } from "node:util"
import * as Option from "effect/Option"
import * as Result from "effect/Result"
import * as SchemaParser from "effect/SchemaParser"
import { decode, encode } from "../values/codec.ts"
import type { Output } from "./options.ts"

/** A copy of the result, or none if the text is damaged or no longer fits the schema. */
export const revive: (text: string, output: Output | undefined) => Option.Option<unknown> = Option.liftThrowable(
  (text: string, output: Output | undefined) =>
    output ? SchemaParser.decodeUnknownSync(output)(decode(text)) : decode(text),
)

/** The text, or why the result cannot be stored faithfully. */
export function preserve(value: unknown, output: Output | undefined): Result.Result<string, string> {
  if (!output) return encode(value)
  const encoded = Result.try(() => SchemaParser.encodeUnknownSync(output)(value))
  if (Result.isFailure(encoded)) return Result.fail("the result does not fit the `output` schema")
  return Result.flatMap(encode(encoded.success), (text) =>
    Option.exists(revive(text, output), (copy) => isDeepStrictEqual(copy, value))
      ? Result.succeed(text)
      : Result.fail("the `output` schema does not bring the result back whole"),
  )
}
