// How the tokens of a served result are estimated.
import { InvalidInput } from "../values/errors.ts"
import { checkOptions } from "../values/options.ts"

export interface StatsOptions {
  /** A fixed estimate for each hit, for every tool or by a tool's name. Default: from the size of the result. */
  readonly tokensPerCall?: number | Readonly<Record<string, number>> | undefined
  /** For the estimate from the size. Default: 3.5, about right for JSON. */
  readonly charactersPerToken?: number | undefined
}

/** From a tool's name to the estimate for one of its results, given that result's length. */
export type TokenEstimate = (tool: string) => (characters: number) => number

const known = new Set(["tokensPerCall", "charactersPerToken"])

export function tokenEstimate(options: StatsOptions = {}): TokenEstimate {
  checkOptions(options, "stats of createEngine", known)
  const { tokensPerCall, charactersPerToken = 3.5 } = options
  const byTool = new Map(tokensPerCall instanceof Object ? Object.entries(tokensPerCall) : [])
  const forAll = tokensPerCall instanceof Object ? undefined : tokensPerCall
  if (![forAll ?? 0, ...byTool.values()].every((tokens) => Number.isFinite(tokens) && tokens >= 0 && tokens <= 1e9))
    throw new InvalidInput("stats.tokensPerCall", "must be a number from 0 to a billion, or an object of them by tool.")
  if (!(Number.isFinite(charactersPerToken) && charactersPerToken >= 0.1))
    throw new InvalidInput("stats.charactersPerToken", "must be a number, 0.1 or more.")
  return (tool) => {
    const fixed = byTool.get(tool) ?? forAll
    return (characters) => fixed ?? characters / charactersPerToken
  }
}
