// A step may get its data through another caller. A loader sends one query for several steps, a kept promise serves all
// who come later, and a queue runs a job in the context of the job before it. So a step that is woken by another
// caller's answer has read what that caller has read. An answer is that of a tracked query, or a tool's result.
import { performance } from "node:perf_hooks"
import { SECOND } from "../../values/limits.ts"
import type { Basis } from "../rules/basis.ts"
import { type Frame, stepsAround, taskOf } from "../state/frame.ts"
import type { Step } from "../state/step.ts"
import { type Behind, current, type Delivery, Inbox, Queries, type Wake } from "../state/wake.ts"

const SECOND_HAND =
  "it waited for a query or a call that was made outside it, as by a loader, by a queue or at start-up. Make the batch function the tool, wrap the queue's job in `AsyncResource.bind`, await the query before this call, or give it a `ttl`"

/** How long the loader of one request is taken to live. An answer that is kept for longer is from start-up. */
const REQUEST_MS = 60 * SECOND

/** How many key spaces a step may take on from another. Without a limit, a queue's cost would grow with its square. */
const MOST_TAKEN_ON = 1000

const queries = new WeakMap<Step, Queries>()

export function queriesOf(step: Step): Queries {
  if (!queries.has(step)) queries.set(step, new Queries())
  return queries.get(step) as Queries
}

export const mayUseLoader = (step: Step): boolean => queries.get(step)?.mayUseLoader === true

/** What is sent in the context of a step that has ended may be anyone's. */
export const sendersIn = (frame: Frame | undefined): Step[] => (frame?.step?.ending ? [] : stepsAround(frame))

const deliveryOf = (
  frame: Frame | undefined,
  senders: readonly Step[],
  mayBeBatch: boolean,
  result?: Delivery["result"],
): Delivery => ({
  frame,
  senders,
  mayBeBatch,
  at: performance.now(),
  readCount: (senders[0] && queries.get(senders[0])?.reads.size) ?? 0,
  result,
})

/** Call it when the code of this frame gets the answer to a query or a call of its own. */
export function noteAnswer(...[frame, ...rest]: Parameters<typeof deliveryOf>): Delivery {
  const delivery = deliveryOf(frame, ...rest)
  if (frame) Inbox.of(frame)?.add(delivery)
  if (delivery.mayBeBatch) for (const sender of delivery.senders) queriesOf(sender).mayUseLoader = true
  return delivery
}

/** Stands for answers that are too many to follow. */
export const unknownIn = (frame: Frame): Delivery => deliveryOf(frame, [], true)

export function noteStart(step: Step): void {
  if (current.wake) (current.wake.begun ??= new Set()).add(step)
}

/** The sessions and the running steps that a frame is inside of. */
function scopesAround(frame: Frame | undefined): object[] {
  const scopes: object[] = stepsAround(frame)
  if (frame?.session) scopes.push(frame.session)
  for (let task = taskOf(frame); task; task = task.settings.parent) scopes.push(task.session)
  return scopes
}

const isFromAny = (scopes: readonly object[], { frame }: Delivery): boolean =>
  scopesAround(frame).some((scope) => scopes.includes(scope))

function hear(step: Step, { deliveries }: Wake): void {
  for (const delivery of deliveries) if (!delivery.senders.includes(step)) queriesOf(step).heard.add(delivery)
}

/** The code of this frame runs in that wake, as part of `step`. False if the step only began in it. */
export function noteWoken(frame: Frame, step: Step | undefined, wake: Wake): boolean {
  if (step && wake.begun?.has(step)) return false
  if (wake.lastWoken === frame) return true
  wake.lastWoken = frame
  if (step) hear(step, wake)
  const inbox = Inbox.of(frame)
  if (!inbox) return true
  // A replayed result is there at once, so it may be older than the promise of the function that awaits it. It arrives again.
  const isLoneResult = wake.deliveries.length === 1 && wake.deliveries[0]?.result !== undefined
  // Answers from other scopes are left out, or else each task in a queue would keep all the tasks before it alive.
  for (const delivery of wake.deliveries)
    if (inbox.isOwn(delivery) ? isLoneResult : isFromAny(scopesAround(frame), delivery)) inbox.add(delivery)
  return true
}

/** A promise from start-up does not count. It was answered in another scope, well before the step began. */
function counts(frame: Frame, step: Step, delivery: Delivery): boolean {
  const isOfRequest = delivery.senders.length > 0 || (delivery.mayBeBatch && delivery.frame !== undefined)
  return delivery.at > step.startedAt - (isOfRequest ? REQUEST_MS : 0) || isFromAny(scopesAround(frame), delivery)
}

/** Undefined if it is not known what lies behind the answer, or if that means nothing in this frame. */
function behind(frame: Frame, { frame: from, senders: [sender], readCount, result }: Delivery): Queries | undefined {
  const all = new Queries()
  const theirs = sender && queries.get(sender)
  if (!from || from.engine.store !== frame.engine.store || !(result || theirs?.hasSent)) return undefined
  // A step inside the sender would otherwise take on the reads of all the steps that have ended beside it.
  const count = sender && stepsAround(frame).includes(sender) ? readCount : (theirs?.reads.size ?? 0)
  if (Math.max(count, result?.reads.length ?? 0) > MOST_TAKEN_ON) return undefined
  if (theirs) all.add(theirs, count)
  if (result) all.add(result)
  return all.isForNamespace && from.namespace !== frame.namespace ? undefined : all
}

/** Call it when a step's tool has ended, before its outcome is made. */
export function noteEnd(frame: Frame, step: Step, basis: Basis): void {
  const { wake } = current
  if (wake && !wake.begun?.has(step)) hear(step, wake)
  if (wake?.deliveries.some(({ senders }) => senders[0] === step)) wake.isSpent = true
  const own = queries.get(step)
  if (!own) return
  Inbox.find({ step })?.keepOwn()
  const due = new Set([...own.heard].filter((each) => step.definition.kind !== "write" && counts(frame, step, each)))
  own.heard.clear()
  own.mayUseLoader ||= due.size > 0
  const taken = new Map<Step | Behind | undefined, number>()
  for (const delivery of due) {
    const [sender] = delivery.senders
    const source = delivery.result ?? sender
    if (delivery.readCount <= (taken.get(source) ?? -1)) continue
    taken.set(source, delivery.readCount)
    if (sender?.live?.basis.hasSeenTransaction) basis.sawTransaction()
    const theirs = behind(frame, delivery)
    if (!theirs) basis.limitToTtl(SECOND_HAND, true)
    else {
      for (const [space, stamp] of theirs.reads) basis.read(space, stamp)
      basis.expireAt(theirs.until)
      if (theirs.unfollowed) basis.limitToTtl(`it waited for another step's answer, and ${theirs.unfollowed}`)
    }
    // A batch function may use another loader, so a step passes on the batches that it has waited for.
    if (delivery.mayBeBatch && theirs) own.add(theirs)
    else if (delivery.mayBeBatch) own.unfollowed ??= SECOND_HAND
    for (const earlier of (sender && queries.get(sender)?.heard) || []) if (earlier.mayBeBatch) due.add(earlier)
  }
}

/** Where a step was called from, if that is not its own frame. A queue calls from the frame of a step that has ended. */
const lateCallers = new WeakMap<Step, Frame>()

export function noteCall(step: Step, caller: Frame): void {
  if (caller.step !== step.parent) lateCallers.set(step, caller)
}

/** Call it when a step has its result. The code that runs next is woken by that. */
export function noteResult(frame: Frame, step: Step): void {
  const { outcome, definition, call, parent } = step
  if (!current.isFollowed || !outcome) return
  const caller = lateCallers.get(step) ?? frame
  // A step may well wait for its body's write, such as a set-up, without reading anything by that.
  if (definition.kind === "write" && !caller.step) return
  const { reads, until, needsTtl, taint } = outcome
  const unfollowed = needsTtl ?? (taint && `its call of ${definition.name} was a ${taint}`)
  const result = { reads, unfollowed, until, isForNamespace: reads.length > 0 }
  if (parent && !parent.ending) {
    queriesOf(parent).add(result)
    queriesOf(parent).hasSent = true
  }
  // Only the run of a promise's callback ends a wake by itself.
  if (!current.wake) queueMicrotask(() => (current.wake = undefined))
  const delivery = noteAnswer(caller, sendersIn(caller), call.args.some(Array.isArray), result)
  current.wake = { deliveries: [delivery], isOwnRun: true }
}
