// A loader such as DataLoader sends one query for several steps, as the first of them. The others send nothing, and are
// woken by its answer or by a promise that has kept it. So a step that is woken by another caller's answer has read what
// that caller's queries have read. A tool's result counts as an answer too, since the batch function may be a tool.
import { performance } from "node:perf_hooks"
import { SECOND } from "../../values/limits.ts"
import type { Basis } from "../rules/basis.ts"
import { type Frame, stepsAround, taskOf } from "../state/frame.ts"
import type { Step } from "../state/step.ts"
import { current, type Delivery, Queries, type Wake } from "../state/wake.ts"

const SECOND_HAND =
  "it waited for a query that was sent outside any step, as by a loader or at start-up. Make the batch function the tool, await the query before this call, or give it a `ttl`"

/** How long the loader of one request is taken to live. An answer that is kept for longer is from start-up. */
const REQUEST_MS = 60 * SECOND

/** What a step passes on of other steps' batches is limited, since in a queue each would hold that of all before it. */
const MOST_PASSED_ON = 1000

const queries = new WeakMap<Step, Queries>()

export function queriesOf(step: Step): Queries {
  if (!queries.has(step)) queries.set(step, new Queries())
  return queries.get(step) as Queries
}

export const deliveryFor = (
  frame: Frame | undefined,
  senders: readonly Step[],
  mayBeBatch: boolean,
  result?: Queries,
): Delivery => ({
  frame,
  senders,
  mayBeBatch,
  at: performance.now(),
  readCount: (senders[0] && queries.get(senders[0])?.reads.size) ?? 0,
  result,
})

export function noteStart(step: Step): void {
  if (current.wake) (current.wake.begun ??= new Set()).add(step)
}

/** The code of this step runs in that wake. False if the step only began in it. */
export function noteWoken(step: Step, { delivery, begun }: Wake): boolean {
  if (begun?.has(step)) return false
  if (delivery.senders.includes(step)) return true
  const { heard, sent } = queriesOf(step)
  if (!heard.has(delivery)) heard.set(delivery, sent)
  return true
}

function sessionsAround(frame: Frame | undefined): object[] {
  const sessions: object[] = frame?.session ? [frame.session] : []
  for (let task = taskOf(frame); task; task = task.settings.parent) sessions.push(task.session)
  return sessions
}

/**
 * Programs without a loader wait for other scopes' queries too, in two ways that do not count. A step awaits a promise
 * from start-up, which was answered before the step began. Or it waits its turn in a queue, and then sends its own query.
 */
function counts(frame: Frame, step: Step, delivery: Delivery, hasQueriedSince: boolean): boolean {
  const own = sessionsAround(frame)
  if (sessionsAround(delivery.frame).some((session) => own.includes(session))) return true
  const isOfRequest = delivery.senders.length > 0 || (delivery.mayBeBatch && delivery.frame !== undefined)
  const since = step.startedAt - (isOfRequest ? REQUEST_MS : 0)
  return delivery.at > since && (delivery.mayBeBatch || !hasQueriedSince)
}

/** Undefined if it is not known what lies behind the answer, or if that means nothing in this frame. */
function behind(frame: Frame, { frame: from, senders: [sender], readCount, result }: Delivery): Queries | undefined {
  const all = new Queries()
  const theirs = sender && queries.get(sender)
  if (!from || from.engine.store !== frame.engine.store || !(result || theirs?.sent)) return undefined
  // A step inside the sender would otherwise take on the reads of all the steps that have ended beside it.
  if (theirs) all.add(theirs, stepsAround(frame).includes(sender) ? readCount : undefined)
  if (result) all.add(result)
  return all.isForNamespace && from.namespace !== frame.namespace ? undefined : all
}

/** Call it when a step's tool has ended, before its outcome is made. */
export function noteEnd(frame: Frame, step: Step, basis: Basis): void {
  const { wake } = current
  if (wake?.delivery.senders[0] === step) wake.isSpent = true
  else if (wake) noteWoken(step, wake)
  const own = current.isFollowing ? queries.get(step) : undefined
  if (!own) return
  const due = new Set<Delivery>()
  if (step.definition.kind !== "write")
    for (const [delivery, sent] of own.heard) if (counts(frame, step, delivery, own.sent > sent)) due.add(delivery)
  own.heard.clear()
  const taken = new Set<Step | Queries | undefined>()
  for (const delivery of due) {
    const [sender] = delivery.senders
    if (taken.size === taken.add(delivery.result ?? sender).size) continue
    if (sender?.live?.basis.hasSeenTransaction) basis.sawTransaction()
    const theirs = behind(frame, delivery)
    if (!theirs) basis.limitToTtl(SECOND_HAND, true)
    else {
      for (const [space, stamp] of theirs.reads) basis.read(space, stamp)
      basis.expireAt(theirs.until)
      if (theirs.unfollowed) basis.limitToTtl(`it waited for another step's query, so ${theirs.unfollowed}`)
    }
    // A batch function may use another loader, so a step passes on the batches that it has waited for.
    if (delivery.mayBeBatch && theirs && theirs.reads.size <= MOST_PASSED_ON) own.add(theirs)
    else if (delivery.mayBeBatch) own.unfollowed ??= SECOND_HAND
    for (const earlier of (sender && queries.get(sender)?.heard.keys()) || []) if (earlier.mayBeBatch) due.add(earlier)
  }
}

/** Call it when a step has its result. The code that runs next is woken by that. A write's result is never outdated. */
export function noteResult(frame: Frame, { outcome, definition, call, parent }: Step): void {
  if (!current.isFollowing || !outcome || definition.kind === "write" || definition.kind === "task") return
  const result = new Queries()
  for (const [space, stamp] of outcome.reads) result.read(space, stamp)
  result.unfollowed = outcome.needsTtl
  result.until = outcome.until
  result.isForNamespace = outcome.reads.length > 0
  if (parent && !parent.ending) {
    queriesOf(parent).add(result)
    queriesOf(parent).sent++
  }
  // Only the run of a promise's callback ends a wake by itself.
  if (!current.wake) queueMicrotask(() => (current.wake = undefined))
  const delivery = deliveryFor(frame, stepsAround(frame), call.args.some(Array.isArray), result)
  current.wake = { delivery, isOwnRun: true }
}
