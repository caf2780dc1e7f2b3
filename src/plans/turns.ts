// Learning which turns of a model only call reads that follow from the conversation. A turn is planned where rules
// have given the model's very calls, no more and no fewer, in three runs in a row.
import { costOf, type Explained, explain, Sightings } from "./explain.ts"
import { bounds, callKey, History, type Seen, shortDigest } from "./history.ts"
import { idOf, type Kept, keep, open, type Partitions } from "./kept.ts"
import { narrowed } from "./narrow.ts"
import { isFamiliar, type Outline, outlineOf, widened } from "./outline.ts"
import { TRUST } from "./reads.ts"
import { type Budget, batchesOf, type Guess, listsOf, type Rule } from "./rule.ts"
import { inWords } from "./words.ts"

/** One in this many planned turns goes to the model all the same, as a check. */
export const SAMPLE_EVERY = 10
export const MOST = { turns: 100, callsPerTurn: 64, rulesPerTurn: 100 }

export interface Call {
  readonly tool: string
  readonly args: readonly unknown[]
}

export interface Conversation {
  /** A digest of the model, its settings and tools, and the prompt without the job's parameters. */
  readonly template: string
  readonly parameters: readonly unknown[]
  /** The calls of each turn since that prompt, with their results as the model sees them. */
  readonly turns: ReadonlyArray<ReadonlyArray<Call & { readonly result: unknown; readonly failed: boolean }>>
}

export interface Usage {
  readonly ms: number
  readonly inputTokens: number
  readonly outputTokens: number
}

export interface TurnRule {
  /** A digest of the template and of the tools that each earlier turn called. */
  readonly id: string
  readonly turn: number
  /** Runs in a row in which the model made the calls that the rules give. */
  readonly runs: number
  /** Every rule that all of those runs confirmed. */
  readonly rules: readonly Kept[]
  /** The few of them that make up the turn. */
  readonly chosen: ReadonlyArray<{ readonly id: string; readonly tool: string; readonly words: string }>
  readonly outline: Outline
  /** Runs in a row in which the model went another way on unfamiliar results. */
  readonly detours: number
  /** What the turn took when the model last made it. */
  readonly usage: Usage
  /** How often it was answered from the plan: in all, and since the model last confirmed it. */
  readonly planned: number
  readonly unchecked: number
}

/** A point in a conversation at which the model is about to be asked. */
export class Situation {
  readonly id: string
  readonly turn: number
  readonly history: History
  readonly outline: Outline
  readonly hasFailure: boolean
  private readonly asked = new Set<string | undefined>()
  private readonly budget: Budget = { left: bounds.trials }

  constructor({ template, parameters, turns }: Conversation) {
    this.id = shortDigest(
      JSON.stringify([template, turns.map((calls) => [...new Set(calls.map(({ tool }) => tool))].sort())]),
    )
    this.turn = turns.length + 1
    this.history = new History(parameters)
    let latest: Seen[] = []
    for (const calls of turns) latest = calls.map(({ tool, args, result }) => this.history.add(tool, args, result))
    for (const { tool, args } of turns.flat()) this.asked.add(callKey(tool, args))
    this.outline = outlineOf(latest, this.history)
    this.hasFailure = turns.at(-1)?.some(({ failed }) => failed) ?? false
  }

  /** What a rule would call now. It is nothing if the rule was cut short by a limit. */
  calls({ first, ...rule }: Rule): Guess[] {
    const all = batchesOf(rule, this.history, this.budget).flatMap(({ guesses }) => guesses)
    const fresh = new Map(all.filter(({ key }) => !this.asked.has(key)).map((guess) => [guess.key, guess]))
    const calls = [...fresh.values()].slice(0, first)
    return this.budget.left > 0 && calls.length <= MOST.callsPerTurn ? calls : []
  }

  /** The rules that could have made some of these calls. */
  proposals(calls: readonly Explained[], keys: ReadonlySet<string | undefined>): Rule[] {
    const sightings = new Sightings(this.history)
    const rules = new Map<string, Rule>()
    for (const call of calls)
      for (const rule of explain(call, this.history.all.length, sightings)) rules.set(idOf(rule), rule)
    return [...rules.values()].flatMap((rule) => {
      const wanted = this.calls(rule).filter(({ key }) => keys.has(key))
      if (wanted.length === 0 || listsOf(rule).length === 0) return [rule]
      const forms = narrowed(rule, batchesOf(rule, this.history, this.budget), ({ key }) => keys.has(key))
      return [rule, ...forms.filter(({ where }) => where), { ...rule, first: wanted.length }]
    })
  }
}

/** The calls of a planned turn, or undefined if the model has to be asked. */
export function plannedCalls(known: TurnRule | undefined, now: Situation, partitions: Partitions): Call[] | undefined {
  if (!known || known.runs < TRUST.runs || known.unchecked >= SAMPLE_EVERY - 1) return undefined
  if (now.hasFailure || !isFamiliar(now.outline, known.outline)) return undefined
  const calls = new Map<string, Call>()
  for (const { id } of known.chosen) {
    const kept = known.rules.find((rule) => rule.id === id)
    const rule = kept && open(kept, partitions)
    const guesses = rule ? now.calls(rule) : []
    if (guesses.length === 0) return undefined
    for (const { key, tool, args } of guesses) calls.set(key, { tool, args })
  }
  return [...calls.values()]
}

export interface Answered {
  readonly situation: Situation
  /** Empty unless the model only called reads. */
  readonly calls: readonly Explained[]
  readonly usage: Usage
}

interface Fitting {
  readonly kept: Kept
  readonly rule: Rule
  readonly keys: readonly string[]
}

/** The fewest and likeliest rules that together make all the calls, in the model's order. */
function cover(fitting: readonly Fitting[], keys: ReadonlySet<string | undefined>): Fitting[] | undefined {
  const cost = ({ rule }: Fitting) => costOf(rule.args) + Number(rule.first !== undefined)
  const left = new Set(keys)
  const chosen = fitting
    .toSorted((a, b) => b.keys.length - a.keys.length || cost(a) - cost(b))
    .filter((option) => option.keys.filter((key) => left.delete(key)).length > 0)
  const order = [...keys]
  return left.size > 0 ? undefined : chosen.sort((a, b) => order.indexOf(a.keys[0]) - order.indexOf(b.keys[0]))
}

function learnTurn(known: TurnRule | undefined, answered: Answered, partitions: Partitions): TurnRule | undefined {
  const { situation, calls, usage } = answered
  const keys = new Set(calls.map(({ tool, args }) => callKey(tool, args)))
  const isPlain =
    calls.length > 0 && calls.length <= MOST.callsPerTurn && keys.size === calls.length && !keys.has(undefined)
  const proposed = new Map((isPlain ? situation.proposals(calls, keys) : []).map((rule) => [idOf(rule), rule]))
  const fit = (kept: Kept, rule: Rule | undefined): Fitting[] => {
    const made = rule ? situation.calls(rule).map(({ key }) => key) : []
    return rule && made.length > 0 && made.every((key) => keys.has(key)) ? [{ kept, rule, keys: made }] : []
  }
  const madeOf = (fitting: readonly Fitting[]) => {
    const chosen = isPlain && cover(fitting, keys)
    if (!chosen) return undefined
    const rules = [...new Set([...chosen, ...fitting])].slice(0, MOST.rulesPerTurn).map(({ kept }) => kept)
    const shown = chosen.map(({ kept: { id, tool, owners }, rule }) => ({
      id,
      tool,
      words: inWords(rule, owners !== undefined),
    }))
    return { rules, chosen: shown, usage, detours: 0, unchecked: 0 }
  }

  const survivors = known?.rules.flatMap((kept) => {
    const again = proposed.get(kept.id)
    return again ? fit(keep(again, partitions, kept), again) : fit(kept, open(kept, partitions))
  })
  const agreed = survivors && madeOf(survivors)
  if (known && agreed)
    return { ...known, ...agreed, runs: known.runs + 1, outline: widened(known.outline, situation.outline) }
  // On such results the plan would not have answered, so the model has not contradicted it.
  const isDetour =
    known && known.runs >= TRUST.runs && (situation.hasFailure || !isFamiliar(situation.outline, known.outline))
  if (isDetour && known.detours + 1 < TRUST.runs) return { ...known, detours: known.detours + 1 }
  const anew = madeOf([...proposed.values()].flatMap((rule) => fit(keep(rule, partitions), rule)))
  return anew && { ...anew, id: situation.id, turn: situation.turn, runs: 1, outline: situation.outline, planned: 0 }
}

export interface TurnsOfRun {
  /** The turns that the model made. Those that were planned or replayed are no evidence. */
  readonly answered: readonly Answered[]
  /** The ids of the turns that were planned. */
  readonly planned: readonly string[]
  readonly partitions: Partitions
  /** A planned turn may be why a run failed, so the model is asked next time. */
  readonly hasFailed: boolean
}

/** The turns of a job after one more run. Those that were met most recently come last. */
export function learnTurns(turns: readonly TurnRule[], run: TurnsOfRun): TurnRule[] {
  const known = new Map(turns.map((turn) => [turn.id, turn]))
  const put = (id: string, turn: TurnRule | undefined) => {
    known.delete(id)
    if (turn) known.set(id, turn)
  }
  for (const id of run.planned) {
    const turn = known.get(id)
    put(
      id,
      turn && {
        ...turn,
        planned: turn.planned + 1,
        detours: 0,
        unchecked: run.hasFailed ? SAMPLE_EVERY : turn.unchecked + 1,
      },
    )
  }
  // A run that holds the same conversation twice is still one run.
  const once = new Map(run.answered.map((answered) => [answered.situation.id, answered]))
  for (const [id, answered] of run.hasFailed ? [] : once) put(id, learnTurn(known.get(id), answered, run.partitions))
  // Prompts that never recur must not push out the turns that do.
  const all = [...known.values()]
  const spare = all.filter(({ runs }) => runs < TRUST.runs).slice(0, Math.max(0, all.length - MOST.turns))
  return all.filter((turn) => !spare.includes(turn)).slice(-MOST.turns)
}
