// Key spaces, and the tags by which a read finds a write. The store makes a write's tags in migrations/routines/marks.sql.
//
// A write to W leaves the tag "=W", and ">P" for every prefix P of W down to the root and W itself. A read of R
// overlaps it exactly when it finds ">R", or "=P" for a proper prefix P of R. So both sides cost one index entry per
// segment, however many readers or writers there are.
import { InvalidInput } from "./errors.ts"
import { limits } from "./limits.ts"
import { printable } from "./text.ts"

export const EVERYTHING = "*"

/** A key space, and the store's clock from before it was read. */
export type Read = readonly [space: string, stamp: number]

/** What a template makes of a missing or mistaken argument. No write would name it, so it stands for anything. */
const slip = /\bundefined\b|\[object \w+\]/
/** What needs no other change. */
const usual = new RegExp(`^[\\w.:@-]+(?:/[\\w.:@-]+){0,${limits.spaceSegments - 1}}$`)

/** Every change here widens a space or merges two, which can cost a hit but never freshness. */
function normalise(space: string): string {
  if (space.length < limits.spaceLength && usual.test(space) && !slip.test(space)) return space
  let path = ""
  let segments = 0
  for (const segment of printable(space).split("/")) {
    if (segment === "") continue
    if (segment.endsWith(EVERYTHING) || slip.test(segment) || ++segments > limits.spaceSegments) break
    if (path.length + segment.length >= limits.spaceLength) break
    path = path === "" ? segment : `${path}/${segment}`
  }
  return path || EVERYTHING
}

export function toSpaces(input: unknown, field: string): string[] {
  const list = typeof input === "string" ? [input] : input
  if (!Array.isArray(list) || !list.every((space) => typeof space === "string"))
    throw new InvalidInput(field, `must be an array of key spaces, such as ["orders/acme"].`)
  return list.map(normalise)
}

const contains = (outer: string, inner: string): boolean =>
  outer === EVERYTHING || (inner.startsWith(outer) && (inner.length === outer.length || inner[outer.length] === "/"))

export const overlap = (a: string, b: string): boolean => contains(a, b) || contains(b, a)

const UUID = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/gi
const NUMBER = /(?<=^|\/)(-?)0*(\d+)(?:(\.\d*[1-9])0*|\.0+)?(?=\/|$)/g
const mayDiffer = /[A-F]|(?:^|\/)-?0\d|\.\d*0(?:\/|$)/

/** A watch spells a UUID in lower case and a number without padding, but a query finds the row in any spelling. */
const asWatched = (space: string): string =>
  mayDiffer.test(space) ? space.replace(UUID, (id) => id.toLowerCase()).replace(NUMBER, "$1$2$3") : space

/** Whether it stands for the definition of a table, a view or a function. See migrations/routines/tracked.sql. */
export const isDefinition = (space: string): boolean => space.startsWith("pg_catalog:")

export function tagsOf(space: string): string[] {
  if (space === EVERYTHING) return [">"]
  const tags = ["=", `>${space}`]
  for (let end = space.indexOf("/"); end > 0; end = space.indexOf("/", end + 1)) tags.push(`=${space.slice(0, end)}`)
  const watched = asWatched(space)
  return watched === space ? tags : [...new Set([...tags, ...tagsOf(watched)])]
}

/** The tags that a write to this key space leaves, as `reprise._tags` makes them. */
export function tagsLeftBy(space: string): string[] {
  const segments = space === EVERYTHING ? [] : space.split("/")
  const prefixes = segments.map((_, index) => `>${segments.slice(0, index + 1).join("/")}`)
  return [">", ...prefixes, `=${segments.join("/")}`]
}

/** What the store checks: each tag with the oldest stamp that depends on it, and the oldest of all. */
export interface Probes {
  readonly json: string
  readonly stamp: number
}

export function probesFor(reads: Iterable<Read>): Probes | undefined {
  const stamps = new Map<string, number>()
  let oldest = Number.POSITIVE_INFINITY
  for (const [space, stamp] of reads) {
    // A definition can change while the clock stands still, so the store must look whatever the clock says.
    oldest = Math.min(oldest, isDefinition(space) ? -1 : stamp)
    // Escaped once for all of its tags, which JSON would escape no differently.
    for (const tag of tagsOf(JSON.stringify(space).slice(1, -1)))
      stamps.set(tag, Math.min(stamp, stamps.get(tag) ?? stamp))
  }
  if (stamps.size === 0) return undefined
  let json = ""
  stamps.forEach((stamp, tag) => (json += `${json ? "," : "{"}"${tag}":${stamp}`))
  return { json: `${json}}`, stamp: oldest }
}
