// Mistakes in a policy that only the server's tool list can show.
import { isReadOnly, type McpTool } from "../listing.ts"
import { isInSchema } from "./arguments.ts"
import type { Policy, Rule } from "./policy.ts"
import { namesIn } from "./spaces.ts"

function mistakeIn({ kind, ttl, key = [], once, reads, writes }: Rule, tool: McpTool | undefined): string | undefined {
  if (!tool) return "names no tool of this server"
  if (ttl && !kind && !isReadOnly(tool))
    return `has a ttl, but the server does not mark it read-only, so it counts as a write. Add "kind": "read"`
  const listed = Object.keys(tool.inputSchema?.properties ?? {})
  const named = [...key, ...(typeof once === "object" ? once : []), ...namesIn(reads), ...namesIn(writes)]
  // A schema may describe an argument's fields by reference, or no argument at all.
  const stray = named.find((name) => !isInSchema(tool, name) && !listed.includes(name.replace(/\..*/, "")))
  return stray && listed.length > 0
    ? `names the argument "${stray}", but the tool's are ${listed.join(", ")}`
    : undefined
}

export function adviceOn(policy: Policy, tools: readonly McpTool[]): string[] {
  const rules = [...(policy.tools ?? [])]
  const advice = rules.flatMap(([name, rule]) => {
    const mistake =
      name !== "*" &&
      mistakeIn(
        rule,
        tools.find((tool) => tool.name === name),
      )
    return mistake ? `tools.${name} in the policy ${mistake}.` : []
  })
  if (policy.ttl && tools.length > 0 && !tools.some(isReadOnly) && !rules.some(([, { kind }]) => kind === "read"))
    advice.push(
      `The ttl reuses nothing, because the server marks no tool read-only. Give --config a policy such as { "tools": { "NAME": { "kind": "read" } } }.`,
    )
  return advice
}
