// Planned turns, for any framework: a prompt as the turns that it holds, and the plan's answer in place of the model's.
import { randomUUID } from "node:crypto"
import { type Frame, reportUsage, type Step, type Task } from "../../engine/index.ts"
import { JobRun } from "../../planner/job.ts"
import { type Exchange, noteAnswer, planTurn } from "../../planner/turns.ts"
import { blanking } from "../../plans/template.ts"
import { toPromise } from "../../promise/bridge.ts"
import { fingerprint } from "../fingerprint.ts"

export interface PlannedCall {
  readonly id: unknown
  readonly tool: string
  readonly input: unknown
}

/** A message of the model, or one that holds the results of tools. */
type Message =
  | { readonly calls: readonly PlannedCall[]; readonly isPlain: boolean }
  | { readonly results: ReadonlyArray<{ readonly id: unknown; readonly result: unknown; readonly failed: boolean }> }

export interface Transcript extends Pick<Exchange, "turns" | "isPlain"> {
  /** How many messages stand before the first of those turns. */
  readonly opening: number
}

/** A provider that signs its reasoning refuses a turn that lacks the signature, so such a turn is never planned. */
export const isSigned = (metadata: unknown): boolean =>
  /"[^"]*(signature|reasoning|thinking)[^"]*":(?!null|"")/i.test(JSON.stringify(metadata) ?? "")

/** The turns since the last message that `read` does not know, which is the user's or the system's. */
export function transcriptOf<Given>(
  messages: readonly Given[],
  read: (message: Given) => Message | undefined,
): Transcript {
  const all = messages.map(read)
  const opening = all.findLastIndex((message) => message === undefined) + 1
  const turns: Array<Array<Exchange["turns"][number][number]>> = []
  let latest: readonly PlannedCall[] = []
  let isPlain = false
  for (const message of all.slice(opening) as Message[]) {
    if ("calls" in message) {
      ;({ calls: latest, isPlain } = message)
      turns.push(latest.map(({ tool, input }) => ({ tool, args: [input], result: undefined, failed: true })))
      continue
    }
    for (const { id, result, failed } of message.results) {
      const call = turns.at(-1)?.[latest.findIndex((call) => call.id === id)]
      if (call) Object.assign(call, { result, failed })
    }
  }
  return { opening, turns, isPlain }
}

/** How one method of one framework takes part. */
export interface Dialect<Result> {
  readonly transcript: () => Transcript
  readonly answer: (calls: readonly PlannedCall[]) => Result | Awaited<Result>
}

/** Notes what the model did last. The function that it returns gives the next turn's calls, if the plan has them. */
export function followTurn(
  task: Task,
  messages: readonly unknown[],
  setup: unknown,
  { opening, turns, isPlain }: Transcript,
) {
  const prompt = messages.slice(0, opening)
  const exchange: Exchange = {
    template: fingerprint([setup, fingerprint(prompt, blanking(JobRun.of(task).parameters))]),
    turns,
    isPlain,
    id: fingerprint([setup, prompt, turns]),
    previous: turns.length > 0 ? fingerprint([setup, prompt, turns.slice(0, -1)]) : undefined,
  }
  noteAnswer(task, exchange)
  return async (inside: Frame): Promise<PlannedCall[] | undefined> => {
    const step = inside.step as Step
    const planned = await toPromise(() => planTurn(inside, task, step, exchange))
    if (!planned) return undefined
    const { ms, ...tokens } = planned.usage
    step.markPlanned(ms)
    reportUsage(tokens, inside)
    return planned.calls.map(({ tool, args: [input] }) => ({
      id: `call_${randomUUID().replaceAll("-", "")}`,
      tool,
      input,
    }))
  }
}
