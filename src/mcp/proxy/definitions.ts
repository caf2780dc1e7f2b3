// From an MCP tool and its rule to one of the engine's tools.
import { type Definition, defineTool } from "../../engine/definition.ts"
import type { ToolOptions } from "../../engine/options.ts"
import { InvalidInput } from "../../values/errors.ts"
import { digest } from "../../values/keys.ts"
import { definitionSpace } from "../cache.ts"
import type { Entry } from "./catalog.ts"
import { isScalar, valueAt } from "./headers.ts"
import { type Fields, Refusal } from "./messages.ts"
import { spelled } from "./numbers.ts"
import type { Rule } from "./policy.ts"
import type { Setup } from "./setup.ts"

/** A list argument of more items widens its key space. */
const MOST_SPACES = 64

/** Results that depend on more than their call, or that hold a credential. */
export const unfit = new WeakSet<Fields>()

/** Not a failure, a request for input or a task's handle. */
export const isReusable = (result: Fields): boolean =>
  !result.isError && (result.resultType ?? "complete") === "complete" && result.task === undefined && !unfit.has(result)

export const rootSpace = ({ identity }: Setup): string => `mcp/${identity.name}`

/** A tool's name as the store can hold it. */
export const storedName = (name: string): string =>
  /^[^\p{Cc}\p{Cs}]{1,128}$/u.test(name) ? name : digest(JSON.stringify(name))

const argument = (args: unknown, name: string): unknown => valueAt(args, [name]) ?? valueAt(args, name.split("."))

/** An argument that is missing, or could be another path's alias, ends the space there, which widens it. */
function fill(template: string, args: unknown): string[] {
  const found = /\{([^{}]+)\}/.exec(template)
  if (!found) return [template]
  const [before, after] = [template.slice(0, found.index), template.slice(found.index + found[0].length)]
  const values: unknown[] = [argument(args, found[1]?.trim() ?? "")].flat()
  const tails = fill(after, args)
  const isPlain = (value: unknown) => isScalar(value) && !/(^|\/)(\.\.?|~)(\/|$)|\\/.test(String(value))
  const isCut = tails.some((tail) => tail.startsWith("*"))
  if (values.length === 0 || values.length * tails.length > MOST_SPACES || !values.every(isPlain) || isCut)
    return [`${before.slice(0, before.lastIndexOf("/") + 1)}*`]
  return values.flatMap((value) => tails.map((tail) => before + spelled(value as string) + tail))
}

/** Every space lies under the server's root. One that starts with `/` is the application's space of that name as well. */
const spacesOf = (root: string, templates: readonly string[] | undefined, args: unknown): string[] =>
  templates?.flatMap((template) =>
    fill(template, args).flatMap((space) => [`${root}/${space}`, ...(template.startsWith("/") ? [space] : [])]),
  ) ?? [root]

export const ruleFor = ({ policy: { tools } }: Setup, name: string): Rule => tools?.get(name) ?? tools?.get("*") ?? {}

export function define(setup: Setup, name: string, entry: Entry | undefined): Definition {
  const rule = ruleFor(setup, name)
  const { kind = entry?.tool.annotations?.readOnlyHint === true ? "read" : "write", once = false, key } = rule
  const root = rootSpace(setup)
  const common = {
    name: `${setup.identity.name}/${storedName(name)}`,
    partition: (context: unknown) => context,
    key: (args: unknown) => (key ? Object.fromEntries(key.map((name) => [name, argument(args, name)])) : args),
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
  // Without its definition, a change of the tool would go unnoticed.
  const ttl = entry ? (rule.ttl ?? (kind === "pure" ? undefined : (setup.policy.ttl ?? 0))) : 0
  const options: ToolOptions<[unknown], Fields> =
    kind === "write"
      ? {
          ...common,
          kind,
          writes: (args) => spacesOf(root, rule.writes, args),
          once: typeof once === "object" ? businessKey(once) : once,
          cacheIf: (result) => !result.isError && result.resultType !== "input_required",
          retryIf: (failure) =>
            failure instanceof Refusal
              ? failure.didNothing || (rule.retryOnError === true && !failure.isOurs)
              : rule.retryOnError === true || (failure as Fields).resultType === "input_required",
        }
      : {
          ...common,
          kind,
          ttl: ttl === undefined ? undefined : `${ttl} ms`,
          version: JSON.stringify([entry?.version, kind, rule.reads, key]),
          reads: (args) => [
            ...spacesOf(root, rule.reads ?? (kind === "pure" ? [] : undefined), args),
            definitionSpace(setup.identity, name),
          ],
          cacheIf: isReusable,
        }
  return defineTool(options, () => {})
}
