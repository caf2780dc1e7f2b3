// From a rule's templates, such as `orders/{id}`, to the key spaces of one call.
import { win32 } from "node:path"
import type { Identity } from "../identity.ts"
import { argument, isScalar } from "./arguments.ts"
import { spelled } from "./numbers.ts"

/** A list argument of more items widens its key space. */
const MOST_SPACES = 64

export const rootSpace = ({ name }: Identity): string => `mcp/${name}`

export const namesIn = (templates: readonly string[] = []): string[] =>
  templates.flatMap((template) => template.match(/(?<=\{)[^{}]+(?=\})/g) ?? []).map((name) => name.trim())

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

/**
 * A server may know one file by an absolute and by a relative path, and only it can tell which. So a write also goes
 * to a space named after its kind of spelling, and a read also depends on that of the other kind.
 */
function spellings(templates: readonly string[], args: unknown, use: "reads" | "writes"): string[] {
  const texts = namesIn(templates)
    .flatMap((name) => argument(args, name))
    .filter((value) => typeof value === "string")
  return [
    ...new Set(texts.map((text) => (win32.isAbsolute(text) === (use === "writes") ? "(absolute)" : "(relative)"))),
  ]
}

/** Servers and disks often take `Café`, `café` and a `café` with a separate accent for one name. */
const withFolded = (space: string): string[] => [...new Set([space, space.toLowerCase().normalize("NFC")])]

/** Every space lies under the server's root. One that starts with `/` is the application's space of that name as well. */
export function spacesOf(
  server: Identity,
  templates: readonly string[] | undefined,
  args: unknown,
  use: "reads" | "writes",
): string[] {
  const root = rootSpace(server)
  if (!templates) return [root]
  return [...templates, ...spellings(templates, args, use)].flatMap((template) =>
    fill(template, args).flatMap((space) => [
      ...withFolded(space).map((name) => `${root}/${name}`),
      ...(template.startsWith("/") ? [space] : []),
    ]),
  )
}
