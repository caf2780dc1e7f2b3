// What a live step spent. It is stored with the result, so that a hit in any process knows what it saved.
import { InvalidInput } from "../values/errors.ts"
import { checkOptions } from "../values/text.ts"
import { ambient } from "./frame.ts"
import type { Frame, Step } from "./model.ts"

export interface Usage {
  readonly inputTokens?: number | undefined
  readonly outputTokens?: number | undefined
  /** Money. It takes the place of the tool's `cost` for this call. */
  readonly cost?: number | undefined
}

/** Of a step and the steps inside it. This is a stored format. */
export type Spend = readonly [cost: number, inputTokens: number, outputTokens: number]

type Sum = { -readonly [K in keyof Usage]: Usage[K] }

const fields = ["inputTokens", "outputTokens", "cost"] as const
/** Far above any call, and low enough that sums stay whole numbers in the store. */
const MOST = 1e9
const known = new Set(fields)
const reported = new WeakMap<Step, Sum>()
const inside = new WeakMap<Step, Sum>()

function add(sums: WeakMap<Step, Sum>, step: Step, usage: Usage): void {
  const sum = sums.get(step) ?? {}
  for (const field of fields) if (usage[field] !== undefined) sum[field] = (sum[field] ?? 0) + usage[field]
  sums.set(step, sum)
}

/** Adds to what the running tool has spent. Outside a tool it does nothing. */
export function reportUsage(usage: Usage, frame: Frame | undefined = ambient.getStore()): void {
  checkOptions(usage, "reportUsage()", known)
  for (const field of fields) {
    const value = usage[field]
    if (value !== undefined && !(Number.isFinite(value) && value >= 0 && value <= MOST))
      throw new InvalidInput(field, "must be a number from 0 to a billion.")
  }
  if (frame?.step) add(reported, frame.step, usage)
}

export function passUp(parent: Step, [cost, inputTokens, outputTokens]: Spend): void {
  add(inside, parent, { cost, inputTokens, outputTokens })
}

/** A figure of a step's own covers the steps inside it, so nothing counts twice. */
export function spendOf(step: Step): Spend | undefined {
  const own = reported.get(step)
  const nested = inside.get(step)
  const cost = own?.cost ?? step.definition.cost ?? nested?.cost ?? 0
  const input = own?.inputTokens ?? nested?.inputTokens ?? 0
  const output = own?.outputTokens ?? nested?.outputTokens ?? 0
  return cost || input || output ? [cost, input, output] : undefined
}
