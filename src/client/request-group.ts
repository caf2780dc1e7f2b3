// A request group is an outermost task, session or step, together with everything inside it. Its requests are numbered,
// and their answers reach the program in the server's order. So both sides see steps start and end in the same order.
//
// No request is sent twice. If the client cannot tell whether one was applied, the group is lost. The program then goes
// on as it would in the library without a database, and the server lets the open work expire.

import { setImmediate } from "node:timers"
import { httpLimits } from "../http/limits.ts"
import type { DeferredEntry } from "../http/protocol.ts"
import { InvalidInput, isRepriseError } from "../values/errors.ts"
import { MB } from "../values/limits.ts"
import { type Connection, type KeptOpen, Unreachable } from "./connection.ts"
import type { Cancel } from "./transport.ts"
import type { HeldStamp } from "./unasked.ts"

/** Small enough to fit into the room that the largest request leaves in a body. */
const DEFERRED_CHARACTERS = MB / 4

/** A request that never got as far as its turn. The requests after it would wait for it in vain. */
const missedItsTurn = (error: unknown): boolean =>
  !isRepriseError(error) || (error instanceof InvalidInput && /^The (request|body)$/.test(error.field))

export class RequestGroup implements KeptOpen {
  /** Why the group was lost, if it was. */
  lost: Unreachable | undefined
  /** The list of tools that the server was last sent. */
  tools: string | undefined
  /** The latest stamp that the server has given for reads that run without asking. */
  stamp: HeldStamp | undefined
  private readonly open = new Map<string, { readonly isWrite: boolean }>()
  private readonly connection: Connection
  private readonly onLost: (error: Unreachable) => void
  private readonly cancels = new Set<Cancel>()
  /** By `order`, the answers that have arrived before an earlier one. */
  private readonly waiting = new Map<number, () => void>()
  /** How many requests have an answer that has not reached the program yet. */
  private pending = 0
  /** What the next request will take along. */
  private deferred: DeferredEntry[] = []
  private deferredCharacters = 0
  private nextSequence = 0
  private nextOrder = 0

  constructor(connection: Connection, onLost: (error: Unreachable) => void) {
    this.connection = connection
    this.onLost = onLost
  }

  /** A running write is kept open even in a lost group, so that its key spaces stay outdated until it ends. */
  ids(): string[] {
    return [...this.open].flatMap(([id, { isWrite }]) => (isWrite || !this.lost ? [id] : []))
  }

  /** Keeps `id` open on the server until `leave`. */
  enter(id: string, kind: "scope" | "write" | "step"): void {
    // A heartbeat for any id keeps its whole group open, so a step inside something needs no backup of its own.
    const needsBackup = kind === "write" || (!this.lost && (kind === "scope" || this.open.size === 0))
    this.open.set(id, { isWrite: kind === "write" })
    this.connection.keep(this)
    if (needsBackup) this.connection.startBackup(id)
  }

  leave(id?: string): void {
    if (id !== undefined && this.open.delete(id)) this.connection.stopBackup(id)
    if (this.open.size + this.pending === 0) this.connection.drop(this)
  }

  lose(error: Unreachable): void {
    if (this.lost) return
    this.lost = error
    this.onLost(error)
    for (const [id, { isWrite }] of this.open) if (!isWrite) this.connection.stopBackup(id)
    for (const cancel of this.cancels) cancel()
    for (const deliver of this.waiting.values()) deliver()
    this.waiting.clear()
  }

  /** Leaves an entry of about this many characters for the next request. If it returns false, send a request now. */
  defer(entry: DeferredEntry, characters: number): boolean {
    // A request that is under way may be waiting for this very step, or its answer may have to be used first.
    if (this.lost || (entry.report && this.pending > 0)) return false
    if (this.deferred.length >= httpLimits.deferredEntries) return false
    if (this.deferredCharacters + characters > DEFERRED_CHARACTERS) return false
    this.deferred.push(entry)
    this.deferredCharacters += characters
    return true
  }

  /** Requests are applied in the order of the calls to this. The one that begins the group `isFirst`, and has no number. */
  async send<Answer extends { readonly order?: number | undefined }>(
    path: string,
    body: object,
    isFirst = false,
  ): Promise<Answer> {
    if (this.lost) throw this.lost
    const deferred = this.deferred.length > 0 ? this.deferred.splice(0) : undefined
    this.deferredCharacters = 0
    this.pending++
    this.connection.keep(this)
    try {
      const sequence = isFirst ? undefined : this.nextSequence++
      const answer = await this.connection.post<Answer>(path, { sequence, deferred, ...body }, this.cancels)
      if (answer.order !== undefined && !this.lost) await this.turnOf(answer.order)
      return answer
    } catch (error) {
      // The caller of this request is not to blame for an entry that it only took along.
      const isOutage = error instanceof Unreachable || (error instanceof InvalidInput && error.field === "deferred")
      if (error instanceof Unreachable) this.lose(error)
      else if (isOutage || (!isFirst && missedItsTurn(error)))
        this.lose(new Unreachable("it refused a request of this task"))
      throw isOutage ? this.lost : error
    } finally {
      this.pending--
      this.leave()
    }
  }

  /** Delivers one answer in each turn of the event loop, so that the program acts on each before it sees the next. */
  private turnOf(order: number): Promise<void> {
    const deliverNext = () => {
      const deliver = this.waiting.get(this.nextOrder)
      if (!deliver) return
      this.waiting.delete(this.nextOrder++)
      deliver()
      if (this.waiting.size > 0) setImmediate(deliverNext)
    }
    return new Promise((deliver) => {
      this.waiting.set(order, deliver)
      deliverNext()
    })
  }
}
