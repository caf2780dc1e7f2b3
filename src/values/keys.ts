// From values to keys. The canonical text and its digest are a stored format: task keys and receipts depend on them.
import { hash } from "node:crypto"
import { BoundedMap } from "./bounded.ts"
import { effectIdentity } from "./effect-values.ts"
import { InvalidInput, UnkeyableArgument } from "./errors.ts"
import { checkNoHoles } from "./holes.ts"
import { labelOf } from "./key-label.ts"
import { limits } from "./limits.ts"
import { readableJson } from "./readable.ts"
import { base64Of, describeOpaque, formatPath, shapeOf, typeName } from "./shape.ts"
import { printable } from "./text.ts"

export const digest = (text: string): string => hash("sha256", text, "hex").slice(0, 32)

export interface KeyOptions {
  /** For reads alone. A write's id and a task key are stored formats, and never depend on the order of keys. */
  readonly keepsSortOrder?: boolean
}

/** Mongo, TypeORM and others take the priority of a sort from the order of the keys in such a field. */
const sortFields = new Set<string | number>(["sort", "$sort", "order", "orderBy"])

class Canonical {
  private readonly root: string
  private readonly keepsSortOrder: boolean
  private readonly path: Array<string | number> = []
  private size = 0

  constructor(root: string, options: KeyOptions | undefined) {
    this.root = root
    this.keepsSortOrder = options?.keepsSortOrder === true
  }

  of(value: unknown): string {
    if (typeof value === "string") return this.leaf(JSON.stringify(value))
    if (typeof value === "bigint") return this.leaf(`${value}n`)
    if (typeof value === "number") return this.leaf(Object.is(value, -0) ? "-0" : String(value))
    if (typeof value === "boolean" || value === undefined || value === null) return this.leaf(String(value))
    if (typeof value !== "object") throw this.refusal(`is ${describeOpaque(value)}`)
    switch (shapeOf(value)) {
      case "array":
        return this.list(value as unknown[])
      case "record": {
        const keys = Object.keys(value)
        const isOrdered = this.keepsSortOrder && keys.length > 1 && this.path.some((field) => sortFields.has(field))
        // The prefix is there for keys in sorted order too, since version 0.1 stored every order under that one text.
        let text = this.leaf(isOrdered ? "Ordered{" : "{")
        for (const key of isOrdered ? keys : keys.sort())
          text += `${this.leaf(JSON.stringify(key))}:${this.child((value as Record<string, unknown>)[key], key)},`
        return `${text}}`
      }
      case "map":
      case "set":
        return typeName(value) + this.list(value as Iterable<unknown>)
      case "date":
        return this.leaf(`Date(${(value as Date).getTime()})`)
      case "bytes":
        return this.leaf(`${typeName(value)}(${base64Of(value)})`)
      case "text":
        return this.leaf(`${typeName(value)}(${JSON.stringify((value as URL).toString())})`)
      case "effect":
        return this.leaf("Effect") + this.list(effectIdentity(value))
      case "interval":
        return this.leaf("Interval") + this.list([{ ...value }])
      case "rows":
      case "opaque":
        throw this.refusal(`is ${describeOpaque(value)}`)
    }
  }

  list(items: Iterable<unknown>): string {
    let text = this.leaf("[")
    let index = 0
    for (const item of items) text += `${this.child(item, index++)},`
    return `${text}]`
  }

  private child(value: unknown, key: string | number): string {
    if (this.path.push(key) > limits.valueDepth)
      throw this.refusal(`is cyclic or more than ${limits.valueDepth} levels deep`)
    const text = this.of(value)
    this.path.pop()
    return text
  }

  private leaf(text: string): string {
    this.size += text.length
    if (this.size > limits.argumentBytes) throw this.refusal(`takes the key past ${limits.argumentBytes} bytes`)
    return text
  }

  private refusal(problem: string): UnkeyableArgument {
    return new UnkeyableArgument(formatPath(this.root, this.path), problem)
  }
}

/** Equal for equal values and for no others. Object keys are sorted; a Map's or a Set's order is part of its value. */
export const canonical = (value: unknown, root: string, options?: KeyOptions): string =>
  new Canonical(root, options).of(value)

/** The same for a call's arguments, which are known to be a plain array. */
export const canonicalArguments = (args: readonly unknown[], root: string, options?: KeyOptions): string =>
  new Canonical(root, options).list(identityOf(args))

/** The arguments that identify a call. An omitted argument and an undefined one are the same call. */
export const identityOf = (args: readonly unknown[]): readonly unknown[] =>
  args.at(-1) === undefined ? args.slice(0, args.findLastIndex((arg) => arg !== undefined) + 1) : args

/** What a `once` function returned, in canonical form. */
export function businessKey(tool: string, key: unknown): string {
  if (key !== undefined && key !== null) return canonical(key, "once")
  throw new InvalidInput(`once of "${tool}"`, `returned ${key}. It must return the business key of the act.`)
}

/** The last three are canonical text, which escapes line breaks. Names hold none. */
export const callIdFor = (
  namespace: string,
  role: "tool" | "step" | "task",
  name: string,
  partition: string,
  identity: string,
  business: string | undefined,
): string => digest(`${namespace}\n${role}\n${name}\n${partition}\n${identity}\n${business ?? ""}`)

/** For `partsOf`. Its capacity is roughly in bytes. */
const recentParts = new BoundedMap<string, { id: string; parts: readonly unknown[] }>(4_000_000)

/** For `shownPartsOf`. It is apart, since a job may make the keys of 100,000 tenants before it runs the first. */
const shownParts = new BoundedMap<string, string>(24_000_000)

export const showParts = (parts: readonly unknown[]): string =>
  readableJson(parts, { redact: [], maxBytes: limits.shownKeyBytes })

/** A task key that is stable across processes and releases: the first part, readable, then a digest of all parts. */
export function taskKeyFor(...parts: readonly unknown[]): string {
  if (parts.length === 0) throw new InvalidInput("taskKeyFor", "needs at least one part, such as the job's name.")
  const text = canonical(parts, "parts")
  checkNoHoles(parts, "The list of parts of taskKeyFor")
  const id = digest(text)
  const key = `${printable(labelOf(parts[0]).slice(0, limits.nameLength))}:${id}`
  recentParts.set(key, { id, parts }, 1000 + text.length)
  if (shownParts.get(key) === undefined) {
    const shown = showParts(parts)
    shownParts.set(key, shown, 100 + key.length + shown.length)
  }
  return key
}

/** The parts behind a key that `taskKeyFor` has just made, since the key does not show them; else the key alone. */
export function partsOf(key: string): readonly unknown[] {
  const known = recentParts.get(key)
  return known && digest(canonical(known.parts, "parts")) === known.id ? known.parts : [key]
}

/** The same for people, as masked JSON. Undefined for a key that this process did not make. */
export const shownPartsOf = (key: string): string | undefined => shownParts.get(key)

/** What `taskKeyFor` made of its first part. A key that was given as text is its own job. */
export const jobOf = (key: string): string => printable(key.replace(/:[0-9a-f]{32}$/, "").slice(0, limits.nameLength))

/** What the store knows a task by. Unlike the key, it is short and always valid text. */
export function taskIdFor(namespace: string, key: unknown): string {
  if (typeof key !== "string" || key === "" || key.length > limits.taskKeyLength)
    throw new InvalidInput(
      "A task key",
      `must be a string of 1 to ${limits.taskKeyLength} characters. Use taskKeyFor().`,
    )
  return digest(JSON.stringify([namespace, key]))
}
