// Counting calls. A call only adds to numbers in memory; they are stored every few seconds, by `flush` and on exit.
//
// A hit saves its own recorded time and spend, which cover the steps inside it. Those are not called on a hit, so
// nothing is saved twice.
import { randomUUID } from "node:crypto"
import { setTimeout } from "node:timers"
import * as Effect from "effect/Effect"
import * as Semaphore from "effect/Semaphore"
import { type Engine, mayReuse, type Observer, type Outcome, type Step } from "../engine/index.ts"
import type { StoreError } from "../store/database.ts"
import { addCounts, type Counts } from "../store/savings.ts"
import { HOUR, SECOND } from "../values/limits.ts"
import { record } from "./histogram.ts"
import type { TokenEstimate } from "./options.ts"
import { countPlanned, countWasted } from "./plans.ts"

const FLUSH_AFTER_MS = 2 * SECOND
const ROWS_PER_STATEMENT = 250
/** Past this many names between two flushes, the rest are counted together. A program may name its steps after its data. */
const MAX_TOOLS = 500
const OTHER_TOOLS = "(other)"
/** While the store is down, calls that would need more rows than this are not counted. */
const MAX_ROWS = 20_000

interface Row {
  readonly counts: Counts
  readonly tokensOf: (characters: number) => number
}

const zero = (namespace: string, tool: string, kind: string, at: number): Counts => ({
  namespace,
  tool,
  kind,
  at,
  hits: 0,
  misses: 0,
  uncached: 0,
  failures: 0,
  checked: 0,
  wrong: 0,
  hit_ms: 0,
  miss_ms: 0,
  saved_ms: 0,
  saved_cost: 0,
  result_tokens: 0,
  saved_input_tokens: 0,
  saved_output_tokens: 0,
  hit_times: {},
  miss_times: {},
  extra_times: {},
})

/** `cost` is today's, for a result that was stored without its spend, as a receipt of release 0.1 was. */
function countHit({ counts, tokensOf }: Row, outcome: Outcome, cost: number | undefined): void {
  const { ms, text, spend } = outcome
  counts.hits++
  counts.saved_ms += ms
  counts.saved_cost += spend?.[0] ?? cost ?? 0
  counts.saved_input_tokens += spend?.[1] ?? 0
  counts.saved_output_tokens += spend?.[2] ?? 0
  counts.result_tokens += tokensOf(text?.length ?? 0)
}

function countLive({ counts }: Row, step: Step, outcome: Outcome, elapsed: number): void {
  const { kind, once } = step.definition
  const isMiss = kind === "write" ? once !== false : mayReuse(step.call)
  if (isMiss) counts.misses++
  else counts.uncached++
  if (outcome.status !== "ok") counts.failures++
  else if (isMiss) {
    counts.miss_ms += elapsed
    record(counts.miss_times, elapsed)
    if (!step.ending?.isAhead) record(counts.extra_times, elapsed - outcome.ms)
  }
}

/** Stores this engine's counts alone, so that a report includes them. */
export const flushCounts = ({ observers }: Engine): Effect.Effect<void, StoreError> =>
  Effect.forEach([...observers], ({ beforeReport }) => beforeReport ?? Effect.void, { discard: true })

export function counters(engine: Engine, estimate: TokenEstimate): Observer {
  const { store } = engine
  const writer = randomUUID()
  const oneAtATime = Semaphore.makeUnsafe(1)
  /** The rows of the current hour that may still change, by namespace and tool. */
  const open = new Map<string, Map<string, Row>>()
  const unsent: Counts[] = []
  /** It may have been stored though no answer came, so it is only ever sent again as it is. */
  let sending: Counts[] | undefined
  let batch = 1
  let hour = 0
  let timer: NodeJS.Timeout | undefined

  const send = Effect.gen(function* () {
    for (let left = unsent.length; sending || left > 0; ) {
      if (!sending) {
        open.clear()
        sending = unsent.splice(0, ROWS_PER_STATEMENT)
        left -= sending.length
      }
      yield* addCounts(store.database, writer, batch, sending)
      sending = undefined
      batch++
    }
  })
  const flush = Semaphore.withPermit(oneAtATime, send)

  const flushLater = () => {
    Effect.runFork(Effect.ignore(flush)).addObserver(() => {
      timer = undefined
      if (unsent.length > 0 && !sending) remind()
    })
  }
  const remind = () => (timer ??= setTimeout(flushLater, FLUSH_AFTER_MS).unref())

  function rowFor(namespace: string, name: string, kind: string): Row | undefined {
    remind()
    const now = store.now()
    if (now < hour || now >= hour + HOUR) {
      hour = now - (now % HOUR)
      open.clear()
    }
    const tools = open.get(namespace) ?? new Map<string, Row>()
    const tool = tools.size < MAX_TOOLS || tools.has(name) ? name : OTHER_TOOLS
    const known = tools.get(tool)
    if (known) return known
    if (unsent.length >= MAX_ROWS) {
      engine.warn("counts", "Counts cannot be stored as fast as they are made, so some calls go uncounted.")
      return undefined
    }
    const row = { counts: zero(namespace, tool, kind, hour), tokensOf: estimate(tool) }
    unsent.push(row.counts)
    open.set(namespace, tools.set(tool, row))
    return row
  }

  return {
    flush,
    beforeReport: flush,
    onStep: (step) => {
      const { call, definition, outcome } = step
      // A nested task's body always runs, and its steps are counted for themselves.
      if (!outcome || definition.kind === "task" || call.mode === "offline" || call.mode === "audit") return
      const elapsed = step.elapsedMs
      const row = rowFor(call.namespace, definition.name, definition.kind)
      if (!row) return
      countPlanned(row.counts, step, outcome)
      if (step.source === "live") return countLive(row, step, outcome, elapsed)
      countHit(row, outcome, definition.cost)
      row.counts.hit_ms += elapsed
      record(row.counts.hit_times, elapsed)
    },
    onGuess: (step, isUsed) => {
      const row = isUsed ? undefined : rowFor(step.call.namespace, step.tool, step.definition.kind)
      if (row) countWasted(row.counts, step)
    },
    onCheck: ({ namespace, definition }, isWrong) => {
      const row = rowFor(namespace, definition.name, definition.kind)
      if (row) row.counts.checked++
      if (row && isWrong) row.counts.wrong++
    },
    onByHand: (call, earlier) => {
      const { definition } = call
      const row = call.mode === "offline" ? undefined : rowFor(call.namespace, definition.name, definition.kind)
      if (row && earlier) countHit(row, earlier, definition.cost)
      else if (row) row.counts[definition.kind !== "write" && mayReuse(call) ? "misses" : "uncached"]++
    },
    onReplay: (run, steps) => {
      if (run.mode === "offline") return
      for (const step of steps) {
        const row = rowFor(run.namespace, step.tool, step.kind)
        if (row) countHit(row, step, undefined)
      }
    },
  }
}
