// A call's arguments, as a policy and a tool's schema name them.
import type { McpTool } from "../listing.ts"

export const valueAt = (root: unknown, path: readonly string[]): unknown =>
  path.reduce<unknown>(
    (node, key) =>
      node instanceof Object && Object.hasOwn(node, key) ? (node as Record<string, unknown>)[key] : undefined,
    root,
  )

export const isScalar = (value: unknown): value is string | number | boolean =>
  typeof value === "string" || typeof value === "number" || typeof value === "boolean"

/** `a.b` is an argument of that name, or else a field of `a`. */
const pathsOf = (name: string): string[][] => [[name], name.split(".")]

export const argument = (args: unknown, name: string): unknown =>
  pathsOf(name).reduce<unknown>((found, path) => found ?? valueAt(args, path), undefined)

export const isInSchema = (tool: McpTool | undefined, name: string): boolean =>
  pathsOf(name).some(
    (path) =>
      valueAt(
        tool?.inputSchema,
        path.flatMap((key) => ["properties", key]),
      ) !== undefined,
  )
