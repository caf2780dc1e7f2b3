// Finds out whether a sub-agent of OpenAI Agents (`agent.asTool()`) is waiting for a person. It returns in the same way as
// one that has finished, and the SDK tells only its own runner. But a sub-agent asks its context whether each call is
// approved, and it announces its end. So one that got no decision and never ended is waiting.
import { at, callOn, isObject, type Loose } from "../shapes.ts"

export const isSubAgent = (tool: Loose): boolean => tool.type === "function" && typeof tool.on === "function"

const ENDINGS = ["agent_end", "agent_handoff"]

export interface Approvals {
  /** A context for the sub-agent's run. It shares all of its state with the given one. */
  readonly context: unknown
  readonly isWaiting: (answer: unknown) => boolean
  readonly stop: () => void
}

export function watchApprovals(given: unknown): Approvals {
  const contexts = new Set<unknown>()
  const waiting = new Set<unknown>()
  const listeners = new Map<Loose, (context: unknown) => void>()
  let wasAsked = false

  function listenTo(agent: Loose): void {
    const ended = (context: unknown) => contexts.has(context) && waiting.delete(agent)
    listeners.set(agent, ended)
    for (const event of ENDINGS) callOn(agent, "on", event, ended)
  }

  function watch(fork: Loose): Loose {
    const inherited = Object.getPrototypeOf(fork) as Record<string, (this: Loose, question?: unknown) => unknown>
    contexts.add(fork)
    fork._createFork = () => watch(inherited._createFork?.call(fork) as Loose)
    fork.isToolApproved = (question: unknown) => {
      const decision = inherited.isToolApproved?.call(fork, question)
      const agent = at(question, "agent")
      wasAsked = true
      if (decision !== undefined || !isObject(agent)) return decision
      if (!listeners.has(agent)) listenTo(agent)
      waiting.add(agent)
      return decision
    }
    return fork
  }

  const fork = isObject(given) ? callOn(given, "_forkWithToolInput", given.toolInput) : undefined
  return {
    context: isObject(fork) ? watch(fork) : given,
    // A sub-agent with a context of its own never asks this one. Unless it has an extractor, it pauses with no text.
    isWaiting: (answer) => (wasAsked ? waiting.size > 0 : !answer),
    stop: () => {
      for (const [agent, ended] of listeners) for (const event of ENDINGS) callOn(agent, "off", event, ended)
    },
  }
}
