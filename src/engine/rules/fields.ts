// Decoding the options that users write. Each error names the option, and says what it must be.
import { isAsyncFunction } from "node:util/types"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as SchemaParser from "effect/SchemaParser"
import { toMillis } from "../../values/duration.ts"
import { InvalidInput, isRepriseError } from "../../values/errors.ts"
import { digest } from "../../values/keys.ts"
import type { Matcher } from "../../values/matcher.ts"
import type { Checked, Field } from "../../values/options.ts"
import { checkName } from "../../values/text.ts"

export { anything, type Checked, type Decoded, decodeOptions, type Field } from "../../values/options.ts"

/** For code that walks a user's value, and throws from wherever it finds a fault. An error of the user's own is rethrown. */
export function checked<A>(walk: () => A): Checked<A> {
  try {
    return Result.succeed(walk())
  } catch (error) {
    if (isRepriseError(error)) return Result.fail(error)
    throw error
  }
}

export function field<A>(schema: Schema.Codec<A, unknown>, mustBe: string): Field<A> {
  const decode = SchemaParser.decodeUnknownResult(schema)
  return {
    decode: (value, label) => Result.mapError(decode(value), () => new InvalidInput(label, `must be ${mustBe}.`)),
  }
}

export const satisfying = <A>(test: (value: unknown) => boolean, mustBe: string): Field<A> =>
  field(
    Schema.declare((value): value is A => test(value)),
    mustBe,
  )

export const oneOf = <const A extends string>(...choices: A[]): Field<A> =>
  field(Schema.Literals(choices), `one of ${choices.map((choice) => `"${choice}"`).join(", ")}`)

export const flag: Field<boolean> = field(Schema.Boolean, "true or false")
export const duration: Field<number> = { decode: (value, label) => checked(() => toMillis(value, label)) }
export const mode = oneOf("auto", "refresh", "off", "offline", "audit")
export const share = field(Schema.Finite.check(Schema.isBetween({ minimum: 0, maximum: 1 })), "a number from 0 to 1")

export const namespace: Field<string> = {
  decode: (value, label) => checked(() => checkName(value, label)),
  isIdentity: true,
}

export const matcher: Field<Matcher> = satisfying(
  (value) => typeof (value as Partial<Matcher> | null)?.split === "function",
  `made by semantic() from "reprise/semantic"`,
)

export const syncFunction: Field<(...args: readonly unknown[]) => unknown> = satisfying(
  (value) => typeof value === "function" && !isAsyncFunction(value),
  "a function, and not an async one",
)

const givenVersion = field(Schema.Union([Schema.String, Schema.Number]), "a string or a number")

export const versionDigest = (version: string | number): string => digest(String(version)).slice(0, 12)

export const version: Field<string> = {
  decode: (value, label) => Result.map(givenVersion.decode(value, label), versionDigest),
}
