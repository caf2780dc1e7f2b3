// All that is known of one job in one namespace, and the lines in which people see it.
import { isTrusted, NO_READS, type ReadPlan, TRUST } from "./reads.ts"
import type { TurnRule } from "./turns.ts"

export interface Plan {
  readonly reads: ReadPlan
  readonly turns: readonly TurnRule[]
}

export const NO_PLAN: Plan = { reads: NO_READS, turns: [] }

/** A plan is only ever a guess, so one in another format is dropped and learned again. */
const FORMAT = 1

export const planText = (plan: Plan): string => JSON.stringify({ format: FORMAT, ...plan })

export function parsePlan(text: string | undefined): Plan {
  try {
    const { format, reads, turns } = JSON.parse(text ?? "") as Plan & { format: unknown }
    return format === FORMAT && Array.isArray(reads.rules) && Array.isArray(turns) ? { reads, turns } : NO_PLAN
  } catch {
    return NO_PLAN
  }
}

export interface PlanLine {
  /** `read` for a call that is read ahead, `turn` for one that is made in the model's place. */
  readonly kind: "read" | "turn"
  /** The number of the model's turn, from 1. */
  readonly turn: number | null
  readonly tool: string
  /** Where its arguments come from. */
  readonly rule: string
  readonly status: "active" | "learning" | "dropped"
  /** The runs that bore it out. */
  readonly runs: number
  readonly guessed: number
  readonly used: number
}

/** The rules that are at work, those that have been, and the turns on their way there. */
export const linesOf = ({ reads, turns }: Plan): PlanLine[] => [
  ...reads.rules.flatMap((rule): PlanLine[] => {
    const {
      tool,
      words,
      runs,
      started: [guessed, used],
    } = rule
    const status = isTrusted(rule) ? "active" : "dropped"
    return words && (status === "active" || guessed > 0)
      ? [{ kind: "read", turn: null, tool, rule: words, status, runs, guessed, used }]
      : []
  }),
  ...turns
    .filter(({ runs }) => runs > 1)
    .sort((a, b) => a.turn - b.turn)
    .flatMap(({ turn, chosen, runs, planned }) =>
      chosen.map(({ tool, words }): PlanLine => {
        const status = runs >= TRUST.runs ? "active" : "learning"
        return { kind: "turn", turn, tool, rule: words, status, runs, guessed: planned, used: planned }
      }),
    ),
]
