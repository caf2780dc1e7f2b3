// A loader such as DataLoader sends one query for several steps, as the first of them. The others send nothing, and are
// woken by its answer or by a promise that has kept it. So a step that is woken by another caller's answer has read what
// that caller's queries have read. src/sql/wakes.ts finds out which answer has woken the running code.
import { performance } from "node:perf_hooks"
import { SECOND } from "../../values/limits.ts"
import type { Basis } from "../rules/basis.ts"
import { type Frame, taskOf } from "../state/frame.ts"
import type { Step } from "../state/step.ts"

const SECOND_HAND =
  "it waited for a query that it cannot follow, because other code sent it, as a loader does. Make the batch function the tool, or give it a `ttl`"

/** How long the loader of one request is taken to live. A step's answer that is kept for longer is from start-up. */
const REQUEST_MS = 60 * SECOND

/** The answer to a tracked query. */
export interface Delivery {
  /** Where the query was sent, and the steps that were running around it. */
  readonly frame: Frame | undefined
  readonly senders: readonly Step[]
  /** The query may ask for the keys of several callers. */
  readonly mayBeBatch: boolean
  readonly at: number
}

/** One run of code that an answer has woken. */
export interface Wake {
  readonly delivery: Delivery
  /** The steps that began in it. They get what they need as arguments. */
  begun?: Step[]
  /** The sender has ended in it. Its result is a step's, which has its own basis. */
  isSpent?: true
}

/** It stays empty in a program that tracks no client. */
export const current: { wake: Wake | undefined } = { wake: undefined }

/** What one step's own queries have read, and the answers of others that have woken it. */
class Queries {
  readonly reads = new Map<string, number>()
  unfollowed: string | undefined
  /** One of its watches reports to some namespaces alone. */
  isForNamespace = false
  sent = 0
  /** Each with how many queries the step had sent by then. */
  readonly heard = new Map<Delivery, number>()
}

const queries = new WeakMap<Step, Queries>()

export function queriesOf(step: Step): Queries {
  if (!queries.has(step)) queries.set(step, new Queries())
  return queries.get(step) as Queries
}

export const deliveryFor = (frame: Frame | undefined, senders: readonly Step[], mayBeBatch: boolean): Delivery => ({
  frame,
  senders,
  mayBeBatch,
  at: performance.now(),
})

export function noteStart(step: Step): void {
  if (current.wake) (current.wake.begun ??= []).push(step)
}

/** The code of this step runs in that wake. False if the step only began in it. */
export function noteWoken(step: Step, { delivery, begun }: Wake): boolean {
  if (begun?.includes(step)) return false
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
  const since = step.startedAt - (delivery.senders.length > 0 ? REQUEST_MS : 0)
  return delivery.at > since && (delivery.mayBeBatch || !hasQueriedSince)
}

function takeOn(frame: Frame, basis: Basis, { frame: from, senders: [sender] }: Delivery): Queries | undefined {
  const theirs = sender && queries.get(sender)
  if (sender?.live?.basis.hasSeenTransaction) basis.sawTransaction()
  const isComparable = from?.engine.store === frame.engine.store
  if (!theirs?.sent || !isComparable || (theirs.isForNamespace && from.namespace !== frame.namespace)) {
    basis.limitToTtl(SECOND_HAND, true)
    return undefined
  }
  for (const [space, stamp] of theirs.reads) basis.read(space, stamp)
  if (theirs.unfollowed) basis.limitToTtl(`it waited for another step's query, so ${theirs.unfollowed}`)
  return theirs
}

/** Call it when a step's tool has ended, before its outcome is made. */
export function noteEnd(frame: Frame, step: Step, basis: Basis): void {
  const { wake } = current
  if (wake?.delivery.senders[0] === step) wake.isSpent = true
  else if (wake) noteWoken(step, wake)
  const own = queries.get(step)
  if (!own || step.definition.kind === "write") return
  const due = new Set<Delivery>()
  for (const [delivery, sent] of own.heard) if (counts(frame, step, delivery, own.sent > sent)) due.add(delivery)
  const taken = new Set<Step | undefined>()
  for (const delivery of due) {
    if (taken.size === taken.add(delivery.senders[0]).size) continue
    // A batch function may use another loader. In a queue, each step would take on all those before it.
    for (const earlier of takeOn(frame, basis, delivery)?.heard.keys() ?? []) if (earlier.mayBeBatch) due.add(earlier)
  }
}
