// The policy file: JSON, with comments and trailing commas as editors allow them. A mistake is refused with its line.
import { readFileSync } from "node:fs"
import { getNodePath, getNodeValue, type Node, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser"
import { decodeFile } from "../../values/decode.ts"
import { toMillis } from "../../values/duration.ts"
import { InvalidInput } from "../../values/errors.ts"
import { checkChoice } from "../../values/text.ts"
import { messageOf } from "../../values/thrown.ts"
import { checkServerName } from "../identity.ts"

export interface Rule {
  readonly kind?: "pure" | "read" | "write"
  /** In milliseconds. */
  readonly ttl?: number
  readonly reads?: readonly string[]
  readonly writes?: readonly string[]
  /** A list names the arguments that make up the business key. */
  readonly once?: false | "session" | readonly string[]
  readonly retryOnError?: boolean
  /** Keeps a read's results to one connection. By default that begins with the connection's first write without `writes`. */
  readonly perConnection?: boolean
  readonly key?: readonly string[]
  readonly redact?: readonly string[]
  readonly cost?: number
}

export interface Policy {
  readonly name?: string | undefined
  readonly ttl?: number | undefined
  /** By tool name. `*` is for every tool that is not named. */
  readonly tools?: ReadonlyMap<string, Rule> | undefined
}

const MAX_BYTES = 4 * 1024 * 1024

type Reader = (node: Node, field: string) => unknown

class Mistake extends Error {
  readonly node: Node

  constructor(node: Node, message: string) {
    super(message)
    this.node = node
  }
}

function entriesOf(object: Node, owner: string, readerFor: (key: string, at: Node) => Reader): Map<string, unknown> {
  if (object.type !== "object") throw new Mistake(object, `${owner} must be an object, in braces.`)
  const seen = new Set<string>()
  const entries = new Map<string, unknown>()
  for (const [at, node] of (object.children ?? []).map(({ children }) => children as [Node, Node])) {
    const [key, field] = [String(at.value), getNodePath(node).join(".")]
    if (seen.has(key)) throw new Mistake(at, `${field} is given twice.`)
    seen.add(key)
    const read = readerFor(key, at)
    try {
      if (node.type !== "null") entries.set(key, read(node, field))
    } catch (error) {
      throw error instanceof InvalidInput ? new Mistake(node, error.message) : error
    }
  }
  return entries
}

const record =
  (readers: Record<string, Reader>): Reader =>
  (node, owner) =>
    Object.fromEntries(
      entriesOf(node, owner, (key, at) => {
        const reader = Object.hasOwn(readers, key) && readers[key]
        if (reader) return reader
        throw new Mistake(
          at,
          `"${key}" is not a setting of ${owner}. The settings are ${Object.keys(readers).join(", ")}.`,
        )
      }),
    )

const duration: Reader = (node, field) => toMillis(getNodeValue(node), field)
const flag: Reader = (node, field) => checkChoice(getNodeValue(node), field, [true, false])

function strings(node: Node, field: string): string[] {
  const list: unknown[] = [getNodeValue(node)].flat()
  if (list.every((item): item is string => typeof item === "string" && item.trim() !== ""))
    return list.map((item) => item.trim())
  throw new InvalidInput(field, `must be a list of names, such as ["id"].`)
}

const names: Reader = (node, field) => {
  if (node.children?.length === 0) throw new InvalidInput(field, "must name at least one argument.")
  return strings(node, field)
}

const spaces: Reader = (node, field) => {
  // `${id}` is how --header and most languages spell it. A kept `$` would make a space that no other rule names.
  const list = strings(node, field).map((space) => space.replaceAll("${", "{"))
  const broken = list.find((space) => /[{}]/.test(space.replace(/\{[^{}]+\}/g, "")))
  if (broken) throw new InvalidInput(field, `has a stray brace in "${broken}". Write an argument as in "orders/{id}".`)
  return list
}

const ruleFields = record({
  kind: (node, field) => checkChoice(getNodeValue(node), field, ["read", "pure", "write"]),
  ttl: duration,
  reads: spaces,
  writes: spaces,
  once: (node, field) => {
    if (node.type === "array") return names(node, field)
    if (node.value === false || node.value === "session") return node.value
    throw new InvalidInput(field, `must be false, "session", or the arguments that name the act, such as ["order_id"].`)
  },
  retryOnError: flag,
  perConnection: flag,
  key: names,
  redact: strings,
  cost: (node, field) => {
    if (node.type === "number" && Number.isFinite(node.value) && node.value >= 0) return node.value
    throw new InvalidInput(field, "must be a number, 0 or more.")
  },
})

/** Settings that only a write can have make it one. Only `kind` or the server's hint makes a read. */
const rule: Reader = (node, field) => {
  const given = ruleFields(node, field) as Rule
  const ofWrite = ["writes", "once", "retryOnError"].find((key) => key in given)
  const ofRead = ["ttl", "reads", "perConnection"].find((key) => key in given)
  const kind = given.kind ?? (ofWrite && "write")
  const misplaced = kind === "write" ? ofRead : ofWrite
  if (misplaced) throw new InvalidInput(`${field}.${misplaced}`, `does not apply to a ${kind} tool.`)
  return kind ? { ...given, kind } : given
}

const policy = record({
  name: (node, field) => checkServerName(getNodeValue(node), field),
  ttl: duration,
  tools: (node, field) => entriesOf(node, field, () => rule),
  $schema: () => undefined,
})

function textOf(file: string): string {
  try {
    const bytes = readFileSync(file)
    if (bytes.length > MAX_BYTES) throw new Error(`it is larger than ${MAX_BYTES} bytes`)
    return decodeFile(bytes)
  } catch (error) {
    throw new InvalidInput(file, `cannot be read: ${messageOf(error)}.`)
  }
}

export function readPolicy(file: string): Policy {
  const text = textOf(file)
  const at = (offset: number) => `${file}, line ${text.slice(0, offset).split(/\r\n?|\n/).length}:`
  const errors: ParseError[] = []
  try {
    const root = parseTree(text, errors, { allowTrailingComma: true })
    const [first] = errors
    if (root && !first) return policy(root, "the policy") as Policy
    const problem = first ? printParseErrorCode(first.error).replace(/\B[A-Z]/g, " $&") : "no value"
    throw new InvalidInput(at(first?.offset ?? 0), `this is not JSON (${problem.toLowerCase()}).`)
  } catch (error) {
    if (error instanceof RangeError) throw new InvalidInput(file, "is nested too deeply to be a policy.")
    throw error instanceof Mistake ? new InvalidInput(at(error.node.offset), error.message) : error
  }
}
