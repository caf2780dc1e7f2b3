// What tells one branch of a task's body, or one turn of a loop, from another: its latest call of each tool.

/**
 * A tool's name and the id of a call, for the few tools that were called last, latest first. A call is `left` over if it
 * seems to belong to a loop's turn before this one. This is a stored format.
 */
export type Branch = ReadonlyArray<readonly [tool: string, call: string, left?: true]>

export const BRANCH_LENGTH = 6

export function extend(earlier: Branch | undefined, tool: string, call: string): Branch {
  const branch = earlier ?? []
  // A tool that is called again with other arguments begins a turn. What followed its last call was the turn before.
  const turn = branch.findIndex((last) => last[0] === tool && last[1] !== call)
  const longer: Array<Branch[number]> = [[tool, call]]
  branch.forEach((last, index) => {
    if (last[0] !== tool && longer.length < BRANCH_LENGTH) longer.push(index < turn ? [last[0], last[1], true] : last)
  })
  return longer
}

/** Equal for equal branches, and empty for one that has made no call. */
export const branchKey = (branch: Branch = []): string => branch.map(([, call]) => call).join()

/** The same without what is left over, which in a pool depends on which worker took the item. */
export const turnKey = (branch: Branch = []): string => `turn ${branchKey(branch.filter(([, , left]) => !left))}`

/** The calls of `own` in whose place `other` called the same tool with other arguments. */
export const conflicts = (own: Branch = [], other: Branch = []): string[] =>
  own.flatMap(([tool, call]) => (other.some((last) => last[0] === tool && last[1] !== call) ? [call] : []))
