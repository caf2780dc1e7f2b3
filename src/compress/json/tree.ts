// A JSON document as it was written. JSON.parse would round big numbers, reorder integer keys and drop duplicate
// keys, so scalars stay source text and members stay a list.

/** A scalar is its JSON text: `"a"`, `1.50`, `null`. */
export type Tree = string | Tree[] | Members

export interface Members {
  readonly keys: readonly string[]
  readonly values: readonly Tree[]
}

export const MAX_DEPTH = 500

const LITERAL = /^(?:true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?)$/

export const isLiteral = (word: string): boolean => LITERAL.test(word)

export const isMembers = (tree: Tree | undefined): tree is Members => typeof tree === "object" && !Array.isArray(tree)

export function toJson(tree: Tree): string {
  if (typeof tree === "string") return tree
  // Appending shares the inner strings, where a join would copy them once for each level of nesting.
  const list = Array.isArray(tree)
  let inner = ""
  for (const [i, value] of (list ? tree : tree.values).entries()) {
    inner += `${i ? "," : ""}${list ? "" : `${JSON.stringify(tree.keys[i])}:`}${toJson(value)}`
  }
  return list ? `[${inner}]` : `{${inner}}`
}
