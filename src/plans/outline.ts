// The outline of some results: which fields they have, of which types, and which of those never change. A model that
// has only ever been shown `status: "ok"` may go another way at `status: "closed"`, so that turn is not planned.
import { type Data, type History, isList, isRecord, type Seen, shortDigest } from "./history.ts"
import { isLabel } from "./narrow.ts"

/** Maps a digest of each field and its type to a digest of its value, or to `VARIES` if it has had more than one. */
export type Outline = Readonly<Record<string, string>>

const VARIES = ""
const MOST_FIELDS = 400

function leaves(data: Data, path: string, onLeaf: (path: string, value: Data) => void): void {
  if (isList(data) && data.length > 0) for (const item of data) leaves(item, `${path}[]`, onLeaf)
  else if (isRecord(data)) for (const [name, item] of Object.entries(data)) leaves(item, `${path}.${name}`, onLeaf)
  else onLeaf(path, data)
}

export function outlineOf(results: readonly Seen[], history: History): Outline {
  // A result that only repeats a parameter or an argument tells the model nothing new.
  const given = new Set<Data>()
  for (const { data } of history.all) leaves(data.args, "", (_, value) => given.add(value))
  const fields = new Map<string, Data>()
  for (const { tool, data } of results)
    leaves(data.result, tool, (path, value) => {
      const field = `${path} ${value === null ? "null" : typeof value}`
      const mayDecide = (isLabel(value) || value === 0) && (typeof value !== "string" || !given.has(value))
      fields.set(field, mayDecide && (!fields.has(field) || fields.get(field) === value) ? value : undefined)
    })
  return Object.fromEntries(
    [...fields]
      .slice(0, MOST_FIELDS)
      .map(([field, value]) => [
        shortDigest(field),
        value === undefined ? VARIES : shortDigest(JSON.stringify([field, value])),
      ]),
  )
}

export const isFamiliar = (outline: Outline, known: Outline): boolean =>
  Object.entries(outline).every(([field, value]) => known[field] === VARIES || known[field] === value)

export const widened = (known: Outline, outline: Outline): Outline =>
  Object.fromEntries(
    Object.entries({ ...known, ...outline })
      .slice(0, MOST_FIELDS)
      .map(([field, value]) => [field, (known[field] ?? value) === value ? value : VARIES]),
  )
