// All that is known of one job in one namespace, and the lines in which people see it.
import { shortDigest } from "./history.ts"
import { isTrusted, NO_READS, type ReadPlan, TRUST } from "./reads.ts"
import type { TurnRule } from "./turns.ts"

export interface Plan {
  readonly reads: ReadPlan
  readonly turns: readonly TurnRule[]
}

export const NO_PLAN: Plan = { reads: NO_READS, turns: [] }

const FORMAT = 1

/** A plan is only ever a guess, so one that is damaged or in another format is dropped and learned again. */
const signed = (json: string): string => `${shortDigest(`${FORMAT}${json}`)} ${json}`

export const planText = (plan: Plan): string => signed(JSON.stringify(plan))

export function parsePlan(text = ""): Plan {
  const json = text.slice(text.indexOf(" ") + 1)
  return signed(json) === text ? (JSON.parse(json) as Plan) : NO_PLAN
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
  /** The runs that confirmed it. */
  readonly runs: number
  readonly guessed: number
  readonly used: number
}

/** Lists the rules that are active or were dropped, and the turns that are active or still being learned. */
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
