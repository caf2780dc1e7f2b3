// Reading an object of options. Each error names the option, and says what is wrong with it.
import * as Result from "effect/Result"
import { InvalidInput, type RepriseError } from "./errors.ts"

export type Checked<A> = Result.Result<A, RepriseError>

/** Decodes one option. `label` names it in the error. */
export interface Field<A> {
  readonly decode: (value: unknown, label: string) => Checked<A>
  /** Stating it as `undefined` is an error, because that is usually a value that is missing by mistake. */
  readonly isIdentity?: true
}

export const anything: Field<unknown> = { decode: Result.succeed }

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

/** For an owner that checks the values itself. It throws if a name is not known. */
export function checkOptions(options: unknown, owner: string, known: ReadonlySet<string>): void {
  const fields = Object.fromEntries(Array.from(known, (name) => [name, anything]))
  Result.getOrThrow(decodeOptions(fields, options, owner))
}
