// Divides a call's arguments into the free text and the rest, which must match exactly.
// `text` is a function, so which strings it read is found by trial: a string is free only if all of it shows in the
// text, and a marker put in its place shows there too. Another field that merely holds the same value stays exact.
import { shapeOf } from "../values/shape.ts"

export type PickText = (...args: readonly unknown[]) => unknown
type Path = readonly string[]

const marker = "reprisemarker"
/** Strings that lie deeper, or past this many trials, stay exact. */
const deepest = 8
const mostTrials = 32

const fold = (text: string) => text.toLowerCase().replace(/\s+/g, " ").trim()
const isPlain = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && ["array", "record"].includes(shapeOf(value))

function* strings(value: unknown, path: Path, seen: Set<unknown>): Generator<[Path, string]> {
  if (typeof value === "string") yield [path, value]
  if (!isPlain(value) || seen.has(value) || path.length === deepest) return
  seen.add(value)
  for (const key of Object.keys(value).sort()) yield* strings(value[key], [...path, key], seen)
}

/** A copy with one value replaced. The caller's arguments are never changed. */
function replaced(value: unknown, [key, ...below]: Path, by: unknown): unknown {
  if (key === undefined || !isPlain(value)) return by
  const inner = replaced(value[key], below, by)
  return Array.isArray(value) ? Object.assign(value.slice(), { [key]: inner }) : { ...value, [key]: inner }
}

export function split(pick: PickText, args: readonly unknown[]): { text: string; rest: unknown } | undefined {
  const text = pick(...args)
  if (typeof text !== "string" || text.trim() === "") return undefined
  const whole = fold(text)
  const showsMarker = (path: Path) => {
    try {
      return fold(String(pick(...(replaced(args, path, marker) as unknown[])))).includes(marker)
    } catch {
      return false
    }
  }
  const free = [...strings(args, [], new Set())]
    .filter(([, value]) => value !== "" && value.length <= text.length * 2 && whole.includes(fold(value)))
    .slice(0, whole.includes(marker) ? 0 : mostTrials)
    .map(([path]) => path)
    .filter(showsMarker)
  return { text, rest: { free, args: free.reduce<unknown>((rest, path) => replaced(rest, path, null), args) } }
}
