// Learns which reads a job will make. Each run proposes rules for the reads that no trusted rule foresaw. Every rule then
// gets a dry run: it is applied to the finished run, to see what it would have guessed. So a rule earns trust, and loses
// it, without any tool being called for it.
import { costOf, type Explained, explain, Sightings } from "./explain.ts"
import { bounds, callKey, type History } from "./history.ts"
import { idOf, type Kept, keep, open, type Partitions } from "./kept.ts"
import { narrowed } from "./narrow.ts"
import { type Budget, batchesOf, dueAfter, EACH, type Guess, listsOf, type Rule, toolsOf } from "./rule.ts"
import { inWords } from "./words.ts"

/** A rule is trusted once this many runs have confirmed it, for as long as its guesses have this chance of being used. */
export const TRUST = { runs: 3, chance: 0.5 } as const
/** A rule that has always held is dropped after this many runs in a row that used none of its guesses. */
const MISSES = 4
/** The weight that earlier runs keep at each new one. */
const FADE = 0.99
/** The most rules that are proposed for one call. */
const MOST_PROPOSED = 6

type Tally = readonly [guessed: number, used: number]

export interface ReadRule extends Kept {
  readonly cost: number
  /** Runs in which it made a guess in a dry run. */
  readonly tries: number
  /** Runs that used one of its guesses. */
  readonly runs: number
  /** Runs in a row that used none. */
  readonly misses: number
  /** Its guesses in a dry run, the older ones faded. */
  readonly all: Tally
  /** Those of them that no better rule had made by then. */
  readonly own: Tally
  /** The chance that a guess of it will be used. */
  readonly chance: number
  /** The guesses that really ran. */
  readonly started: Tally
  /** The rule in words. It is set once the rule has been trusted. */
  readonly words?: string
}

export interface ReadPlan {
  readonly rules: readonly ReadRule[]
  /** The job's recent reads, and those of them that a rule from an earlier run could account for. */
  readonly regular: Tally
}

export const NO_READS: ReadPlan = { rules: [], regular: [0, 0] }

export interface Read extends Explained {
  /** Its place in the history. */
  readonly at: number
  /** The place of the last write before it that changed what it reads. An earlier guess would have been outdated. */
  readonly notBefore: number
}

export interface Run {
  readonly history: History
  /** The calls that could have been read ahead. */
  readonly reads: readonly Read[]
  readonly partitions: Partitions
  /** By the id of a rule, how many of its guesses ran and how many of those were used. */
  readonly started?: ReadonlyMap<string, Tally>
}

export const shareOf = ([guessed, used]: Tally): number => (guessed > 0 ? used / guessed : 0)

/**
 * Among many rules, some hold for a while by luck. So a rule starts with a few runs counted against it: more if it is
 * far-fetched, and more if the job's reads follow no rule as a whole.
 */
function chanceOf({ all, own, tries, cost }: ReadRule, { where, first }: Rule, regular: Tally): number {
  // A condition is meant to mirror one in the task's code. One that holds only more often than not is a coincidence.
  if ((first || (where && !where.from.path.includes(EACH))) && shareOf(all) < 0.9) return 0
  const against = 1 + 2 * (1 - shareOf(regular)) * Math.min(cost, 6)
  const evidence = Math.max(tries, all[0])
  return (Math.min(shareOf(all), shareOf(own)) * evidence) / (evidence + against)
}

/** Whether its latest misses are too many for bad luck, given how often it missed before them. The job has changed. */
const hasStopped = ({ tries, runs, misses }: ReadRule) =>
  misses >= MISSES && (1 - runs / Math.max(1, tries - misses)) ** misses < 0.001

const isPromising = (rule: ReadRule) => rule.chance >= TRUST.chance && !hasStopped(rule)

export const isTrusted = (rule: ReadRule): boolean => rule.runs >= TRUST.runs && isPromising(rule)

/** A guess in a dry run: when it would have been made, and whether the task then asked for it. */
interface Trial {
  readonly key: string
  readonly at: number
  readonly isUsed: boolean
}

const tallyOf = (trials: readonly Trial[]): Tally => [trials.length, trials.filter(({ isUsed }) => isUsed).length]
const plus = (a: Tally, b: Tally, weight = 1): Tally => [
  Math.round((a[0] * weight + b[0]) * 100) / 100,
  Math.round((a[1] * weight + b[1]) * 100) / 100,
]

class DryRun {
  /** The first time that the task asked for each call. */
  readonly asked = new Map<string, Read>()
  readonly budget: Budget = { left: bounds.trials }
  private readonly history: History

  constructor({ history, reads }: Run) {
    this.history = history
    for (const read of reads) {
      const key = callKey(read.tool, read.args)
      if (key !== undefined && !this.asked.has(key)) this.asked.set(key, read)
    }
  }

  trials(rule: Rule): Trial[] {
    const times = new Map<string, number>()
    const guess = (guesses: readonly Guess[], at: number) => {
      for (const { key } of guesses) times.set(key, Math.min(at, times.get(key) ?? at))
    }
    const batches = batchesOf(rule, this.history, this.budget)
    if (!rule.pace)
      for (const { guesses, at } of batches) guess(rule.unlessCalled && this.isCalled(rule.tool, at) ? [] : guesses, at)
    else
      for (const [key, { tool, at }] of this.asked) {
        if (tool !== rule.tool || this.budget.left <= 0) continue
        const known = batches.filter((batch) => batch.at < at)
        this.budget.left -= known.reduce((sum, { guesses }) => sum + guesses.length, 0) / 20
        guess(
          dueAfter(rule, known, key, (other) => (this.asked.get(other)?.at ?? at + 1) <= at),
          at,
        )
      }
    return [...times].flatMap(([key, at]) => {
      const read = this.asked.get(key)
      return read && read.at <= at ? [] : [{ key, at, isUsed: read !== undefined && read.notBefore <= at }]
    })
  }

  private isCalled(tool: string, by: number): boolean {
    return this.history.of(tool).some(({ at }) => at <= by)
  }

  /** Forms of a rule that guess less, or later. */
  cautious(rule: Rule, read: Read): Rule[] {
    const previous = this.history.all[read.at - 1]?.tool
    const isOtherTool =
      previous && previous !== rule.tool && rule.after === undefined && !toolsOf(rule).includes(previous)
    const batches = batchesOf(rule, this.history, this.budget)
    return [
      ...narrowed(rule, batches, ({ key }) => this.asked.has(key)),
      ...(listsOf(rule).length > 0 ? (["rest", "next"] as const).map((pace) => ({ ...rule, pace })) : []),
      ...(toolsOf(rule).some(Boolean) ? [{ ...rule, unlessCalled: true as const }] : []),
      ...(isOtherTool ? [{ ...rule, after: previous }] : []),
    ]
  }
}

interface Tried {
  kept: ReadRule
  readonly rule: Rule
  readonly trials: readonly Trial[]
}

/** New rules for the reads that no trusted rule foresaw. */
function* proposals(run: Run, dryRun: DryRun, known: ReadonlyMap<string, ReadRule>, tried: Iterable<Tried>) {
  const foreseen = new Set<string>()
  const cover = (trials: readonly Trial[]) => {
    for (const { key, isUsed } of trials) if (isUsed) foreseen.add(key)
  }
  for (const { kept, trials } of tried) if (isTrusted(kept)) cover(trials)
  let sightings: Sightings | undefined
  let room: number = bounds.rules
  for (const [key, read] of dryRun.asked) {
    if (foreseen.has(key) || dryRun.budget.left <= 0 || room-- <= 0) continue
    sightings ??= new Sightings(run.history)
    const write = read.notBefore > 0 && run.history.all[read.notBefore]?.tool
    const fitting = explain(read, read.at, sightings)
      .map((rule) => (write ? { ...rule, after: write } : rule))
      .map((rule) => ({ rule, trials: dryRun.trials(rule) }))
      .filter(({ trials }) => trials.some((trial) => trial.key === key && trial.isUsed))
      .sort((a, b) => tallyOf(b.trials)[1] - tallyOf(a.trials)[1])
      .slice(0, MOST_PROPOSED)
    for (const [rank, { rule, trials }] of fitting.entries()) {
      yield { rule, trials }
      const earlier = known.get(idOf(rule))
      const isWasteful = trials.some(({ isUsed }) => !isUsed) || (earlier && !isPromising(earlier))
      if (isWasteful && rank < 2)
        for (const form of dryRun.cautious(rule, read)) yield { rule: form, trials: dryRun.trials(form) }
    }
    cover(fitting[0]?.trials ?? [])
  }
}

/** The order in which rules get the credit for a guess. */
function better({ kept: a }: Tried, { kept: b }: Tried): number {
  const merit = ({ all }: ReadRule) => all[1] / (all[0] + 1)
  return Number(b.runs >= TRUST.runs) - Number(a.runs >= TRUST.runs) || merit(b) - merit(a) || a.cost - b.cost
}

function scored(kept: ReadRule, trials: readonly Trial[]): ReadRule {
  if (trials.length === 0) return kept
  const tally = tallyOf(trials)
  const isUsed = tally[1] > 0
  return {
    ...kept,
    tries: kept.tries + 1,
    all: plus(kept.all, tally, FADE),
    runs: kept.runs + Number(isUsed),
    misses: isUsed ? 0 : kept.misses + 1,
  }
}

const UNTRIED = { tries: 0, chance: 0, runs: 0, misses: 0, all: [0, 0], own: [0, 0], started: [0, 0] } as const

/** The rules of a job after one more run. */
export function learnReads({ rules, regular: before }: ReadPlan, run: Run): ReadPlan {
  const dryRun = new DryRun(run)
  const known = new Map(rules.map((kept) => [kept.id, kept]))
  const tried = new Map<string, Tried>()
  for (const kept of rules) {
    const rule = open(kept, run.partitions)
    const trials = rule && dryRun.trials(rule)
    if (rule && trials && dryRun.budget.left > 0) tried.set(kept.id, { kept, rule, trials })
  }
  const accounted = [...tried.values()].flatMap(({ kept, trials }) =>
    shareOf(kept.all) >= TRUST.chance ? trials.filter(({ isUsed }) => isUsed).map(({ key }) => key) : [],
  )
  const regular = rules.length > 0 ? plus(before, [dryRun.asked.size, new Set(accounted).size], 0.9) : before
  for (const { rule, trials } of proposals(run, dryRun, known, [...tried.values()])) {
    const id = idOf(rule)
    if (tried.has(id) || tallyOf(trials)[1] === 0) continue
    const earlier = known.get(id)
    const cost = costOf(rule.args) + [rule.after, rule.first, rule.where].filter(Boolean).length
    const kept = { ...UNTRIED, ...earlier, ...keep(rule, run.partitions, earlier), cost }
    tried.set(id, { kept, rule, trials })
  }
  for (const entry of tried.values()) entry.kept = scored(entry.kept, entry.trials)

  const made = new Map<string, number>()
  for (const { kept, rule, trials } of [...tried.values()].sort(better)) {
    const own = trials.filter(({ key, at }) => at < (made.get(key) ?? Number.POSITIVE_INFINITY))
    // If a better rule makes the same guess later, this one only makes it sooner. That counts as half a gain and as no waste.
    const sooner = own.filter(({ key, isUsed }) => isUsed && made.has(key)).length / 2
    const [guessed, used] = tallyOf(own.filter(({ key }) => !made.has(key)))
    const counted = {
      ...kept,
      own: own.length > 0 ? plus(kept.own, [guessed + sooner, used + sooner], FADE) : kept.own,
      started: plus(kept.started, run.started?.get(kept.id) ?? [0, 0]),
    }
    const next = { ...counted, chance: chanceOf(counted, rule, regular) }
    if (isPromising(next) || next.all[0] === next.all[1]) for (const { key, at } of own) made.set(key, at)
    known.set(kept.id, isTrusted(next) ? { ...next, words: inWords(rule, kept.owners !== undefined) } : next)
  }
  return { rules: worthKeeping([...known.values()], tried), regular }
}

/** A rule that has failed more often in a row than it ever held is forgotten. Past the limit, the weakest go too. */
function worthKeeping(rules: readonly ReadRule[], current: ReadonlyMap<string, unknown>): ReadRule[] {
  const worth = (rule: ReadRule) =>
    isTrusted(rule) ? 3 : Number(current.has(rule.id)) + Number(shareOf(rule.own) >= TRUST.chance)
  return rules
    .filter(({ runs, misses }) => misses < MISSES + Math.min(runs, 20))
    .sort((a, b) => worth(b) - worth(a) || b.runs - a.runs)
    .slice(0, bounds.rules)
}
