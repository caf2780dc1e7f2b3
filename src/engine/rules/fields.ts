// Decoding the options that users write. Each error names the option, and says what it must be.
// The checks are plain functions, because importing `effect/Schema` would add a third to the time that Reprise takes to load.
import { isAsyncFunction } from "node:util/types"
import { isBoolean, isNumber, isString } from "effect/Predicate"
import * as Result from "effect/Result"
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

export const satisfying = <A>(test: (value: unknown) => boolean, mustBe: string): Field<A> => ({
  decode: (value, label) =>
    test(value) ? Result.succeed(value as A) : Result.fail(new InvalidInput(label, `must be ${mustBe}.`)),
})

export const oneOf = <const A extends string>(...choices: A[]): Field<A> =>
  satisfying((value) => choices.includes(value as A), `one of ${choices.map((choice) => `"${choice}"`).join(", ")}`)

export const between = (least: number, most: number, mustBe: string): Field<number> =>
  satisfying((value) => isNumber(value) && value >= least && value <= most, mustBe)

export const wholeFrom = (least: number): Field<number> =>
  satisfying((value) => Number.isSafeInteger(value) && (value as number) >= least, `a whole number, ${least} or more`)

export const listOf = <A>(test: (item: unknown) => item is A, mustBe: string): Field<readonly A[]> =>
  satisfying((value) => Array.isArray(value) && [...value].every(test), mustBe)

export const isStringOrNumber = (value: unknown): value is string | number => isString(value) || Number.isFinite(value)

export const flag: Field<boolean> = satisfying(isBoolean, "true or false")
export const text: Field<string> = satisfying(isString, "a string")
export const duration: Field<number> = { decode: (value, label) => checked(() => toMillis(value, label)) }
export const mode = oneOf("auto", "refresh", "off", "offline", "audit")
export const share = between(0, 1, "a number from 0 to 1")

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

const givenVersion = satisfying<string | number>(isStringOrNumber, "a string or a number")

export const versionDigest = (version: string | number): string => digest(String(version)).slice(0, 12)

export const version: Field<string> = {
  decode: (value, label) => Result.map(givenVersion.decode(value, label), versionDigest),
}
