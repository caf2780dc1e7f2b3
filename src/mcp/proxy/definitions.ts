// From an MCP tool and its rule to one of the engine's tools.
import { type Definition, defineTool, type ToolOptions } from "../../engine/index.ts"
import { InvalidInput } from "../../values/errors.ts"
import { digest } from "../../values/keys.ts"
import { definitionSpace } from "../cache.ts"
import { isReadOnly } from "../listing.ts"
import { argument, isInSchema, isScalar } from "./arguments.ts"
import type { Entry } from "./catalog.ts"
import { type Fields, Refusal } from "./messages.ts"
import { spelled } from "./numbers.ts"
import type { Rule } from "./policy.ts"
import type { Setup } from "./setup.ts"
import { spacesOf } from "./spaces.ts"

/** False for a failure, a request for input, a task's handle, and a result that was noted as unreusable. */
export const isReusable = ({ unreusable }: Setup, result: Fields): boolean =>
  !result.isError &&
  (result.resultType ?? "complete") === "complete" &&
  result.task === undefined &&
  !unreusable.has(result)

/** A tool's name as the store can hold it. */
export const storedName = (name: string): string =>
  /^[^\p{Cc}\p{Cs}]{1,128}$/u.test(name) ? name : digest(JSON.stringify(name))

export const ruleFor = ({ policy: { tools } }: Setup, name: string): Rule => tools?.get(name) ?? tools?.get("*") ?? {}

/** The rule `"*"` cannot turn a tool into a read if its server marks it as a write, or does not list it. */
function kindOf(setup: Setup, name: string, entry: Entry | undefined): NonNullable<Rule["kind"]> {
  const { readOnlyHint, destructiveHint } = entry?.tool.annotations ?? {}
  const isMarked = !entry || readOnlyHint === false || (destructiveHint === true && readOnlyHint !== true)
  if (isMarked && !setup.policy.tools?.has(name)) return "write"
  return ruleFor(setup, name).kind ?? (isReadOnly(entry?.tool) ? "read" : "write")
}

/** A misspelt name would give all calls one key, so a key counts only if the schema or the call has each of its arguments. */
export const keyFor = ({ key }: Rule, entry: Entry | undefined, args: unknown): unknown =>
  key?.every((part) => isInSchema(entry?.tool, part) || argument(args, part) !== undefined)
    ? Object.fromEntries(key.map((part) => [part, argument(args, part)]).filter(([, value]) => value !== undefined))
    : args

/** `caller` identifies who makes a write with a business key. Another caller of that key gets a conflict, and not the receipt. */
export function define(setup: Setup, name: string, entry: Entry | undefined, caller?: string): Definition {
  const rule = ruleFor(setup, name)
  const { once = false, key } = rule
  const kind = kindOf(setup, name, entry)
  const keyOf = (args: unknown) => keyFor(rule, entry, args)
  const common = {
    name: `${setup.identity.name}/${storedName(name)}`,
    partition: (context: unknown) => context,
    key: keyOf,
    redact: rule.redact,
    cost: rule.cost,
  }
  const businessKey = (names: readonly string[]) => (args: unknown) =>
    names.map((part) => {
      const value = argument(args, part)
      if (value === undefined || value === null)
        throw new InvalidInput(`"${name}"`, `runs once per "${part}", which this call lacks.`)
      // A model may send 17 and then "17".
      return isScalar(value) ? spelled(value) : value
    })
  // A tool that the server does not list is never reused, because a change to it would go unnoticed.
  const ttl = entry ? (rule.ttl ?? (kind === "pure" ? undefined : (setup.policy.ttl ?? 0))) : 0
  const options: ToolOptions<[unknown], Fields> =
    kind === "write"
      ? {
          ...common,
          kind,
          key: caller === undefined ? keyOf : (args) => [keyOf(args), caller],
          writes: (args) => spacesOf(setup.identity, rule.writes, args, "writes"),
          once: typeof once === "object" ? businessKey(once) : once,
          cacheIf: (result) => !result.isError && result.resultType !== "input_required",
          retryIf: (failure) =>
            failure instanceof Refusal
              ? failure.didNothing || (rule.retryOnError === true && !failure.isFromProxy)
              : rule.retryOnError === true || (failure as Fields).resultType === "input_required",
        }
      : {
          ...common,
          kind,
          ttl: ttl === undefined ? undefined : `${ttl} ms`,
          version: JSON.stringify([entry?.version, kind, rule.reads, key]),
          reads: (args) => [
            ...spacesOf(setup.identity, rule.reads ?? (kind === "pure" ? [] : undefined), args, "reads"),
            definitionSpace(setup.identity, name),
          ],
          cacheIf: (result) => isReusable(setup, result),
        }
  return defineTool(options, "")
}
