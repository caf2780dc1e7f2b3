// Reads a file of labelled pairs as people and their tools write it: JSON Lines, or one JSON array.
import { readFile } from "node:fs/promises"
import { messageOf } from "../values/thrown.ts"

export interface Pair {
  readonly a: string
  readonly b: string
  /** Whether one's result may be served for the other. */
  readonly same: boolean
}

const example = '{"a": "reset my password", "b": "password reset", "same": true}'
const labels = new Map([
  ...["true", "yes", "y", "1", "same"].map((label) => [label, true] as const),
  ...["false", "no", "n", "0", "different"].map((label) => [label, false] as const),
])

function toPair(value: unknown, where: string): Pair {
  const fields = new Map(Object.entries(value ?? {}).map(([name, field]) => [name.trim().toLowerCase(), field]))
  const text = (name: string): string => {
    const field = fields.get(name)
    if (typeof field === "string" && field.trim() !== "") return field
    throw new Error(`${where}: "${name}" must be a text, as in ${example}`)
  }
  const [a, b] = [text("a"), text("b")]
  const same = labels.get(String(fields.get("same")).trim().toLowerCase())
  if (same !== undefined) return { a, b, same }
  throw new Error(`${where}: "same" must be true or false, not ${JSON.stringify(fields.get("same")) ?? "missing"}`)
}

function parse(json: string, where: string): unknown {
  try {
    return JSON.parse(json)
  } catch (cause) {
    throw new Error(`${where} is not JSON (${messageOf(cause)}). Write one pair a line, as in ${example}`, {
      cause,
    })
  }
}

function parsePairs(content: string, name: string): Pair[] {
  const pairs = content.trimStart().startsWith("[")
    ? (parse(content.trim(), name) as unknown[]).map((value, at) => toPair(value, `${name}, item ${at + 1}`))
    : content.split(/\r\n?|\n/).flatMap((line, at) => {
        const [json, where] = [line.trim().replace(/,$/, ""), `${name}, line ${at + 1}`]
        return /^(?:$|#|\/\/|```)/.test(json) ? [] : toPair(parse(json, where), where)
      })
  if (pairs.length === 0) throw new Error(`${name}: no pairs found. Write one a line, as in ${example}`)
  return pairs
}

export async function readPairs(path: string): Promise<Pair[]> {
  const content = await readFile(path, "utf8")
  if (/[\0\uFFFD]/u.test(content)) throw new Error(`${path} is not UTF-8 text. Save it as UTF-8.`)
  return parsePairs(content, path)
}
