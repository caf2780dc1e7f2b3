// Decoding the options that users write. Each error names the option, and says what it must be.
import { isAsyncFunction } from "node:util/types"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as SchemaParser from "effect/SchemaParser"
import { toMillis } from "../../values/duration.ts"
import { InvalidInput, isRepriseError, type RepriseError } from "../../values/errors.ts"
import { digest } from "../../values/keys.ts"
import type { Matcher } from "../../values/matcher.ts"
import { checkName } from "../../values/text.ts"

export type Checked<A> = Result.Result<A, RepriseError>

/** For code that walks a user's value, and throws from wherever it finds a fault. An error of the user's own is rethrown. */
export function checked<A>(walk: () => A): Checked<A> {
  try {
    return Result.succeed(walk())
  } catch (error) {
    if (isRepriseError(error)) return Result.fail(error)
    throw error
  }
}

/** Decodes one option. `label` names it in the error. */
export interface Field<A> {
  readonly decode: (value: unknown, label: string) => Checked<A>
  /** Stating it as `undefined` is an error, because that is usually a value that is missing by mistake. */
  readonly isIdentity?: true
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

export const anything: Field<unknown> = { decode: Result.succeed }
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

export type Decoded<Fields> = { -readonly [Name in keyof Fields]?: Fields[Name] extends Field<infer A> ? A : never }

/** An unknown option is refused, since a misspelt one would fall back to its default unnoticed. */
export function decodeOptions<Fields extends Record<string, Field<unknown>>>(
  fields: Fields,
  options: unknown,
  owner: string,
  labelSuffix = "",
): Checked<Decoded<Fields>> {
  const refuse = (name: string, problem: string) => Result.fail(new InvalidInput(name, problem))
  if (typeof options !== "object" || options === null) return refuse(owner, "needs an object of options.")
  const decoded: Record<string, unknown> = {}
  for (const [name, value] of Object.entries(options)) {
    const known = Object.hasOwn(fields, name) ? fields[name] : undefined
    if (value === undefined && known?.isIdentity)
      return refuse(
        name,
        "is undefined. Check for a misspelt or missing field. To use the default, leave the option out.",
      )
    if (value === undefined) continue
    if (!known) return refuse(name, `is not an option of ${owner}. The options are ${Object.keys(fields).join(", ")}.`)
    const result = known.decode(value, name + labelSuffix)
    if (Result.isFailure(result)) return Result.fail(result.failure)
    decoded[name] = result.success
  }
  return Result.succeed(decoded as Decoded<Fields>)
}
