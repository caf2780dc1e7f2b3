// Narrower forms of a rule, for a task that makes only some of the calls that the rule allows.
import { isSecretName } from "../values/secrets.ts"
import { type Data, isList, isRecord, PARAMETERS } from "./history.ts"
import { type Batch, type Guess, holds, listsOf, type Rule, type Source, type Test, toolsOf, within } from "./rule.ts"

const MOST_TESTS = 4

/** A flag or a word, as in `status: "open"`. An id would hold for one run alone. */
export const isLabel = (value: Data): boolean =>
  value === null || typeof value === "boolean" || (typeof value === "string" && /^\p{L}[\p{L} _-]{0,23}$/u.test(value))

/** What could be said of a result or an item, and of its fields: a label, or a list with no item or just one. */
function testsOf(from: Source, value: Data, depth = 0): Test[] {
  if (isList(value)) return value.length <= 1 ? [{ from, size: value.length }] : []
  if (!isRecord(value)) return depth > 0 && isLabel(value) ? [{ from, is: value }] : []
  return Object.entries(depth === 0 ? value : {}).flatMap(([name, field]) =>
    isSecretName(name, []) ? [] : testsOf({ ...from, path: [...from.path, name] }, field, 1),
  )
}

/** The scalars at a place, and in the fields and the arguments directly under it. */
function scalarsAt(from: Source, value: Data, depth = 0): Array<readonly [Source, Data]> {
  if (typeof value !== "object") return typeof value === "string" || typeof value === "number" ? [[from, value]] : []
  const isOpened = depth < 2 && (isRecord(value) || (isList(value) && from.path.length === 1))
  return Object.entries(isOpened ? (value as object) : {}).flatMap(([name, field]) =>
    scalarsAt({ ...from, path: [...from.path, isList(value) ? Number(name) : name] }, field as Data, depth + 1),
  )
}

/** What may tie two of a rule's sources together: one call was made for the other's item, or both for the same thing. */
function joinsOf(rule: Rule, { items }: Guess): Test[] {
  const at = (from: Source) => scalarsAt(from, within(items, from)[0])
  const args = toolsOf(rule).flatMap((tool) => (tool === PARAMETERS ? [] : at({ tool, path: ["args"] })))
  return [...listsOf(rule).flatMap(at), ...args].flatMap(([from, value]) =>
    args.flatMap(([equals, other]) => (equals.tool !== from.tool && value === other ? [{ from, equals }] : [])),
  )
}

/** The forms that would have made the wanted calls of these batches, and no others. */
export function narrowed(rule: Rule, batches: readonly Batch[], isWanted: (guess: Guess) => boolean): Rule[] {
  const all = batches.flatMap(({ guesses }) => guesses)
  const wanted = all.filter(isWanted)
  const others = all.filter((guess) => !isWanted(guess))
  const results = toolsOf(rule).flatMap((tool) => (tool === PARAMETERS ? [] : [{ tool, path: ["result"] }]))
  const tests = [...listsOf(rule), ...results]
    .flatMap((from) => (wanted[0] ? testsOf(from, within(wanted[0].items, from)[0]) : []))
    .filter(
      (test) => wanted.every(({ items }) => holds(test, items)) && !others.some(({ items }) => holds(test, items)),
    )
    .sort((a, b) => Number(typeof a.is === "string") - Number(typeof b.is === "string"))
  const { guesses = [] } = batches.find((batch) => batch.guesses.some(isWanted)) ?? {}
  const first = guesses.findIndex((guess) => !isWanted(guess))
  const isStart = first > 1 && !guesses.slice(first).some(isWanted)
  const joins = wanted[0] && others.length > 0 ? joinsOf(rule, wanted[0]) : []
  tests.unshift(...joins.filter((test) => !others.some(({ items }) => holds(test, items))))
  return [...tests.slice(0, MOST_TESTS).map((where) => ({ ...rule, where })), ...(isStart ? [{ ...rule, first }] : [])]
}
