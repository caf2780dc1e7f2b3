// What tells one branch of a task's body, or one turn of a loop, from another: its latest call of each tool.

/** A tool's name and the id of a call, for the few tools that were called last. This is a stored format. */
export type Branch = ReadonlyArray<readonly [tool: string, call: string]>

export const BRANCH_LENGTH = 6

export function extend(branch: Branch | undefined, tool: string, call: string): Branch {
  const longer: Array<Branch[number]> = [[tool, call]]
  for (const last of branch ?? []) if (last[0] !== tool && longer.length < BRANCH_LENGTH) longer.push(last)
  return longer
}

/** Equal for equal branches, and empty for one that has made no call. */
export const branchKey = (branch: Branch | undefined): string => branch?.map(([, call]) => call).join() ?? ""

/** The calls of `own` in whose place `other` called the same tool with other arguments. */
export const conflicts = (own: Branch | undefined, other: Branch | undefined): string[] =>
  (own ?? []).flatMap(([tool, call]) => (other?.some((last) => last[0] === tool && last[1] !== call) ? [call] : []))
