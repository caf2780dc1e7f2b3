// Decides whether the plan answers a model's turn. Where it does not, this notes what the model did, to learn from it.
import * as Effect from "effect/Effect"
import { type Frame, isCacheable, type Step, type Task } from "../engine/index.ts"
import {
  type Answered,
  type Call,
  type Conversation,
  MOST,
  plannedCalls,
  Situation,
  type Usage,
} from "../plans/turns.ts"
import { readableJson } from "../values/readable.ts"
import { JobRun } from "./job.ts"

export interface Exchange extends Omit<Conversation, "parameters"> {
  /** Names the conversation so far, and the same without its last turn. */
  readonly id: string
  readonly previous: string | undefined
  /** Whether its last turn held tool calls and nothing else. */
  readonly isPlain: boolean
}

const usageOf = ({ outcome }: Step): Usage => {
  const [, inputTokens = 0, outputTokens = 0] = outcome?.spend ?? []
  return { ms: Math.round(outcome?.ms ?? 0), inputTokens, outputTokens }
}

/** A model's answer shows in its next prompt. This notes that answer, provided that it led only to reads. */
export function noteAnswer(task: Task, { previous, isPlain, turns }: Exchange): void {
  const { answered, asking } = JobRun.of(task)
  const asked = asking.get(previous ?? "")
  if (!previous || !asked || !asking.delete(previous) || !isPlain) return
  const since = task.trace.steps.slice(asked.position)
  const calls = turns.at(-1)?.map(({ tool, args }) => {
    const read = since.find((step) => step.tool === tool && isCacheable(step.definition.kind))
    return read && { tool, args, shown: readableJson(args, { redact: read.definition.redact }) }
  })
  const hasWritten = since.some(({ definition, outcome }) => definition.kind === "write" || outcome?.writes)
  const before = answered.get(previous)
  if (calls?.every((call) => call !== undefined) && !hasWritten)
    answered.set(previous, () => {
      const turn = before?.()
      return turn && { ...turn, calls }
    })
}

/** The calls to make in the model's place. Without any, the model is asked, and its turn becomes evidence. */
export const planTurn = Effect.fnUntraced(function* (frame: Frame, task: Task, step: Step, exchange: Exchange) {
  const job = JobRun.of(task)
  if (job.answered.size >= MOST.turns) return undefined
  const situation = new Situation({ ...exchange, parameters: job.parameters })
  const known = frame.mode === "auto" ? (yield* job.plan)?.turns.find(({ id }) => id === situation.id) : undefined
  const calls = known && plannedCalls(known, situation, yield* job.tools.partitionsFor(frame, known.rules))
  if (known && calls?.every(({ tool }: Call) => job.tools.isRead(tool))) {
    job.planned.push(known.id)
    return { calls, usage: known.usage }
  }
  // Until the next prompt shows otherwise, the turn was an answer.
  const evidence = (): Answered | undefined =>
    step.outcome?.status === "ok" ? { situation, calls: [], usage: usageOf(step) } : undefined
  job.answered.set(exchange.id, evidence)
  job.asking.set(exchange.id, { position: task.trace.steps.length })
  return undefined
})
