// A streamed answer as the AI SDK and Effect both have it: parts with a `type`, of which "finish" is the last.
import { at, type Loose } from "../shapes.ts"
import { CUT_SHORT, type Meter } from "./step.ts"

export const meterUsage = (meter: Meter, result: unknown): void =>
  meter.used(at(result, "usage", "inputTokens", "total"), at(result, "usage", "outputTokens", "total"))

export async function meterHosted(meter: Meter, part: Loose): Promise<void> {
  if (part.type === "tool-call" && part.providerExecuted) await meter.hosted(part.toolName ?? part.name)
}

export function metered(meter: Meter): TransformStream<Loose, Loose> {
  let isFinished = false
  return new TransformStream({
    async transform(part, out) {
      await meterHosted(meter, part)
      if (part.type === "finish") meterUsage(meter, part)
      isFinished ||= part.type === "finish"
      out.enqueue(part)
    },
    flush(out) {
      if (!isFinished) out.enqueue(CUT_SHORT)
    },
  })
}

const isLocalCall = (part: Loose) => part.type === "tool-call" && !part.providerExecuted

/**
 * Holds tool calls back until the step has ended, and drops those of an answer that failed. A `once` write is stored with
 * the finished steps that led to it. If the model's answer were not among them, a retry could reword the write and repeat it.
 */
export function callsLast(isSoundPart: (part: unknown) => boolean): TransformStream<Loose, Loose> {
  const held: Loose[] = []
  let isSound = true
  return new TransformStream({
    transform(part, out) {
      isSound &&= part !== CUT_SHORT && isSoundPart(part)
      if (part === CUT_SHORT) return
      if (held.length > 0 || isLocalCall(part) || part.type === "finish") held.push(part)
      else out.enqueue(part)
    },
    flush(out) {
      for (const part of held) if (isSound || !isLocalCall(part)) out.enqueue(part)
    },
  })
}
