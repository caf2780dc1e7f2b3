// Applies a job's trusted rules during one run. It is told of each call, and answers with the reads to start.
import { bounds, callKey, History, type Seen } from "./history.ts"
import { open, type Partitions } from "./kept.ts"
import { isTrusted, type ReadRule, shareOf, TRUST } from "./reads.ts"
import { type Batch, type Budget, batchesOf, dueAfter, type Guess, type Rule, toolsOf } from "./rule.ts"

export interface Expected {
  readonly tool: string
  readonly args: readonly unknown[]
  readonly key: string
  /** The id of the rule that expects it. */
  readonly rule: string
}

interface Active {
  readonly id: string
  readonly rule: Rule
  readonly tools: readonly string[]
  readonly share: number
  /** The guesses of a rule with a `pace`. They are held until the task asks for one of them. */
  readonly held: Batch[]
}

export class Foresight {
  private readonly history: History
  private sealed: readonly ReadRule[]
  private readonly active: Active[] = []
  private readonly budget: Budget = { left: bounds.trials }
  /** How likely the task is to make each call that was guessed. It is 1 once the task has asked for it. */
  private readonly chances = new Map<string, number>()
  private readonly called = new Set<string>()
  private readonly results = new Map<string, Seen>()
  private readonly keys = new Map<Seen, string>()
  private readonly requested = new Set<string>()

  constructor(rules: readonly ReadRule[], parameters: readonly unknown[]) {
    this.history = new History(parameters)
    this.sealed = rules.filter(isTrusted)
  }

  /** Takes up the rules that these partitions open. Call it at the start, and whenever another one is known. */
  begin(partitions: Partitions): Expected[] {
    const opened: Active[] = []
    this.sealed = this.sealed.filter((kept) => {
      const rule = open(kept, partitions)
      if (rule) opened.push({ id: kept.id, rule, tools: toolsOf(rule), share: shareOf(kept.own), held: [] })
      return !rule
    })
    this.active.push(...opened)
    return opened.flatMap((by) => this.apply(by))
  }

  /** The task has asked for this call. */
  asked(tool: string, args: readonly unknown[]): Expected[] {
    const key = callKey(tool, args)
    this.called.add(tool)
    if (key === undefined) return []
    if (this.requested.has(key) || this.requested.size >= bounds.calls) return []
    this.requested.add(key)
    this.chances.set(key, 1)
    const due = this.active.flatMap((by) =>
      this.expect(
        by,
        by.rule.tool === tool ? dueAfter(by.rule, by.held, key, (other) => this.requested.has(other)) : [],
        by.share,
      ),
    )
    const guessed = this.results.get(key)
    return guessed ? [...due, ...this.follow(guessed)] : due
  }

  /** A call has ended, whether the task made it or a guess did. */
  ended(tool: string, args: readonly unknown[], result: unknown): Expected[] {
    const key = callKey(tool, args)
    const isWanted = this.sealed.length > 0 || this.active.some(({ tools }) => tools.includes(tool))
    if (!isWanted || this.results.has(key ?? "")) return []
    const seen = this.history.add(tool, args, result)
    if (key !== undefined) {
      this.results.set(key, seen)
      this.keys.set(seen, key)
    }
    return this.follow(seen)
  }

  private follow(seen: Seen): Expected[] {
    return this.active.flatMap((by) => (by.tools.includes(seen.tool) ? this.apply(by, seen) : []))
  }

  private apply(by: Active, latest?: Seen): Expected[] {
    if (by.rule.unlessCalled && this.called.has(by.rule.tool)) return []
    return batchesOf(by.rule, this.history, this.budget, latest).flatMap((batch) => {
      // A guess that rests on another guess is only as likely as both together.
      const chance = batch.from.reduce(
        (all, seen) => all * (this.chances.get(this.keys.get(seen) ?? "") ?? 1),
        by.share,
      )
      if (!by.rule.pace) return chance >= TRUST.chance ? this.expect(by, batch.guesses, chance) : []
      if (chance === by.share) by.held.push(batch)
      return []
    })
  }

  private expect(by: Active, guesses: readonly Guess[], chance: number): Expected[] {
    const fresh = guesses.filter(({ key }) => !this.chances.has(key))
    for (const { key } of fresh) this.chances.set(key, chance)
    return fresh.map(({ tool, args, key }) => ({ tool, args, key, rule: by.id }))
  }
}
