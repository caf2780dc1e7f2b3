// Blanks a job's parameters out of a prompt. Two prompts that are then equal were made from the same template.
import { type Data, History, isList, isRecord } from "./history.ts"
import { dayOf } from "./rule.ts"

const scalarsOf = (data: Data): Data[] =>
  isList(data) ? data.flatMap(scalarsOf) : isRecord(data) ? Object.values(data).flatMap(scalarsOf) : [data]

/** The length of all parameters together. It keeps the pattern within what a RegExp can hold. */
const MOST_CHARACTERS = 10_000

const literally = (text: string) => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&")

/** Returns a function that puts a marker in place of each parameter in a text, and of each date that follows one. */
export function blanking(parameters: readonly unknown[]): (text: string) => string {
  const values = scalarsOf(new History(parameters).all[0]?.data.args)
  const texts = values.map((value) => (typeof value === "object" || value === undefined ? "" : String(value)))
  const today = values.map(dayOf).find((day) => !Number.isNaN(day))
  let room = MOST_CHARACTERS
  const patterns = [...new Set(texts)]
    .filter((text) => text !== "" && text.length <= room && (room -= text.length) >= 0)
    .sort((a, b) => b.length - a.length)
    .map(literally)
  if (patterns.length === 0) return (text) => text
  const anyDay = today === undefined ? "" : String.raw`|\d{4}-\d\d-\d\d(?!\d)`
  const pattern = new RegExp(String.raw`(?<![\p{L}\p{N}])(?:(?:${patterns.join("|")})(?![\p{L}\p{N}])${anyDay})`, "gu")
  return (text) =>
    text.replace(pattern, (found) =>
      texts.includes(found) ? `\0${texts.indexOf(found)}\0` : `\0day ${dayOf(found) - (today ?? 0)}\0`,
    )
}
