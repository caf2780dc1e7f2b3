// Which of the key spaces that are read no write or watch would ever reach.
//
// That nobody has written to `orders/globex` yet is no fault. So a key space is judged by its first segment, and by where
// it has dates.
import { diffChars } from "diff"
import type { ReadSpace, Watch } from "../store/history.ts"
import { EVERYTHING, isDefinition } from "../values/spaces.ts"

export interface Uncovered {
  /** One of the key spaces that share this fault. */
  readonly space: string
  readonly tools: string[]
  /** What writes or a watch call it, by the look of it. */
  readonly near: string | undefined
}

const rootOf = (space: string) => space.split("/", 1)[0] ?? space
const lettersOf = (name: string) => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "")

/** Spelt in another case, with a schema before it or an id after it, or with up to two letters off. */
function isNear(read: string, written: string): boolean {
  const wanted = lettersOf(written)
  const maxEditLength = wanted.length < 5 ? 1 : 2
  const names = [read, ...read.split(/[.:]/)].map(lettersOf)
  return wanted !== "" && names.some((name) => diffChars(name, wanted, { maxEditLength }) !== undefined)
}

/** A letter for each segment after the first: a day, a slip (a printed `Date` or an unfilled template), or anything else. */
const shapeOf = (space: string): string =>
  space
    .split("/")
    .slice(1)
    .map((segment) => (/^\d{4}-\d\d-\d\d$/.test(segment) ? "d" : /\{.*\}| GMT[+-]/.test(segment) ? "!" : "x"))
    .join("")

/** Comparing spellings takes time, and a store may have a first segment for each of its rows. */
const MOST_COMPARED = 200

export function uncovered(
  reads: readonly ReadSpace[],
  written: readonly string[],
  writtenRoots: readonly string[],
  watches: readonly Watch[],
): Uncovered[] {
  const roots = new Set([...writtenRoots, ...written.map(rootOf), ...watches.map(({ prefix }) => rootOf(prefix))])
  const templates = new Map(watches.flatMap(({ space }) => (space.includes("/") ? [[rootOf(space), space]] : [])))
  /** By first segment, an example of each shape that is written. */
  const shapes = new Map<string, Map<string, string>>()
  for (const space of written) {
    // A watch outdates all of its table when it is installed, which says nothing of later changes.
    if (templates.has(space)) continue
    shapes.set(rootOf(space), (shapes.get(rootOf(space)) ?? new Map<string, string>()).set(shapeOf(space), space))
  }

  const candidates = [...roots].slice(0, MOST_COMPARED)
  const found = new Map<string, Uncovered>()
  for (const { space, tools } of reads) {
    if (space === EVERYTHING || isDefinition(space)) continue
    const [root, shape] = [rootOf(space), shapeOf(space)]
    const known = [...(shapes.get(root) ?? [])]
    const mayMeet = known.some(([other]) => shape.startsWith(other) || other.startsWith(shape))
    if (roots.has(root) && (mayMeet || (known.length === 0 && !shape.includes("!")))) continue

    const fault = roots.has(root) ? `${root}/${shape}` : root.replace(/:.*/, ":")
    const earlier = found.get(fault)
    if (!earlier && found.size >= MOST_COMPARED) continue
    const spelling = () => (roots.has(root) ? root : candidates.find((other) => isNear(root, other)))
    const spelt = earlier ? undefined : spelling()
    const near = spelt && (templates.get(spelt) ?? (spelt === root ? known[0]?.[1] : spelt))
    found.set(fault, { space, near, ...earlier, tools: [...new Set([...(earlier?.tools ?? []), ...tools])] })
  }
  // A write to everything covers any key space, so then only what looks like a slip is worth telling.
  return [...found.values()].filter(({ near }) => near !== undefined || !roots.has(EVERYTHING))
}
