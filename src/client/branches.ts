// The branch of a task's body that a call is made in, as the `branch` of the engine's frames.
import { AsyncLocalStorage } from "node:async_hooks"
import { type Branch, extend } from "../values/branch.ts"

interface Place {
  branch: Branch | undefined
  /** Where the caller of the session around it goes on. */
  readonly caller?: Place | undefined
}

const places = new AsyncLocalStorage<Place | undefined>()

export const currentBranch = (): Branch | undefined => places.getStore()?.branch

/** The caller has yet to await its call, so this reaches what follows that and no other branch. */
export function goOn(tool: string, call: string): void {
  const { branch, caller } = places.getStore() ?? {}
  for (let outer = caller; outer; outer = outer.caller) outer.branch = extend(outer.branch, tool, call)
  places.enterWith({ branch: extend(branch, tool, call), caller })
}

export const inNewBranch = <A>(body: () => A): A => places.run(undefined, body)

/** Call it before a session's caller awaits. The calls of a body that is run through the result count for that caller. */
export function sessionBranch(): <A>(body: () => A) => A {
  const caller = { branch: undefined, ...places.getStore() }
  places.enterWith(caller)
  return (body) => places.run({ branch: caller.branch, caller }, body)
}
