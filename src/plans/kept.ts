// How a plan stores a rule. A constant in a rule may be private to the user whom the run acted for. So such a rule is
// *sealed*: it is encrypted with the run's partitions, and only a run that has the same partitions can open it. When the
// rule is learned again under other partitions, it is sealed with those that both runs have. If they have none in common,
// the constant is not private, and the rule is stored unsealed.
import { createCipheriv, createDecipheriv, hash } from "node:crypto"
import { shortDigest } from "./history.ts"
import { leavesOf, type Rule } from "./rule.ts"

/** The partition of each tool of a run, as text. A tool that is `"shared"`, or has no partition, is left out. */
export type Partitions = ReadonlyMap<string, string>

export interface Kept {
  readonly id: string
  readonly tool: string
  /** The rule itself, or its sealed text. */
  readonly rule: Rule | string
  /** For a sealed rule, a digest of each partition that opens it, and a tool that had that partition. */
  readonly owners?: ReadonlyArray<readonly [digest: string, tool: string]> | undefined
}

export const idOf = (rule: Rule): string => shortDigest(JSON.stringify(rule))

const hasConstant = ({ args, where }: Rule) =>
  typeof where?.is === "string" ||
  leavesOf(args).some((term) => term.kind === "constant" && ["string", "number"].includes(typeof term.value))

const ownerOf = (partition: string) => shortDigest(`owner\n${partition}`)

/** The key differs for each rule, so one counter block serves all. */
const cipherFor = (id: string, partitions: readonly string[]) =>
  ["aes-256-ctr", hash("sha256", [id, ...partitions].join("\n"), "buffer"), Buffer.alloc(16)] as const

/** `earlier` is the same rule as the plan has kept it so far. */
export function keep(rule: Rule, partitions: Partitions, earlier?: Kept): Kept {
  const id = idOf(rule)
  const owners = new Map<string, string>()
  for (const [tool, partition] of hasConstant(rule) ? partitions : [])
    if (!owners.has(partition) && (!earlier || earlier.owners?.some(([owner]) => owner === ownerOf(partition))))
      owners.set(partition, tool)
  // A run without partitions does not show that the constant is someone else's too.
  if (earlier?.owners && partitions.size === 0) return earlier
  if (owners.size === 0) return { id, tool: rule.tool, rule, owners: undefined }
  return {
    id,
    tool: rule.tool,
    rule: createCipheriv(...cipherFor(id, [...owners.keys()]))
      .update(JSON.stringify(rule), "utf8")
      .toString("base64"),
    owners: Array.from(owners, ([partition, tool]) => [ownerOf(partition), tool]),
  }
}

/** Undefined if the rule is sealed with a partition that the run does not have. */
export function open({ id, rule, owners = [] }: Kept, partitions: Partitions): Rule | undefined {
  if (typeof rule !== "string") return rule
  const known = [...new Set(partitions.values())]
  const keys = owners.map(([owner]) => known.find((partition) => ownerOf(partition) === owner))
  if (!keys.every((key) => key !== undefined)) return undefined
  return JSON.parse(
    createDecipheriv(...cipherFor(id, keys))
      .update(rule, "base64")
      .toString(),
  ) as Rule
}
