// An outermost task, session or step, with everything inside it. Its requests are numbered, and its answers reach the
// program in the server's order, so both sides see the same history.
//
// No request is sent twice. After one whose fate is unknown the group is lost: the program goes on as the library does
// without its database, and the server lets what is open expire.

import { setImmediate } from "node:timers"
import type { BeginStep, Report } from "../http/protocol.ts"
import { InvalidInput } from "../values/errors.ts"
import { type Connection, type KeptOpen, ServerError, Unreachable } from "./connection.ts"
import type { Cancel } from "./transport.ts"

/** A request that was turned down before it had its turn, which those after it would wait for in vain. */
const missedItsTurn = (error: unknown): boolean =>
  error instanceof ServerError || (error instanceof InvalidInput && /^The (request|body)$/.test(error.field))

export class RequestGroup implements KeptOpen {
  lost: Unreachable | undefined
  /** The list of tools that the server has. */
  tools: string | undefined
  /** From each open id to whether it is a write. */
  private readonly open = new Map<string, boolean>()
  private readonly connection: Connection
  private readonly onLost: (error: Unreachable) => void
  private readonly cancels = new Set<Cancel>()
  private readonly early = new Map<number, () => void>()
  /** Requests whose answers have not reached the program. */
  private pending = 0
  /** A report that waits to go with the next call. */
  private previous: BeginStep["previous"]
  private nextSequence = 0
  private nextOrder = 0

  constructor(connection: Connection, onLost: (error: Unreachable) => void) {
    this.connection = connection
    this.onLost = onLost
  }

  /** A write that is running stays announced, even in a lost group. */
  ids(): string[] {
    return [...this.open].flatMap(([id, isWrite]) => (isWrite || !this.lost ? [id] : []))
  }

  enter(id: string, isWrite = false): void {
    this.open.set(id, isWrite)
    this.connection.keep(this)
    if (isWrite || !this.lost) this.connection.backUp(id)
  }

  leave(id?: string): void {
    if (id !== undefined && this.open.delete(id)) this.connection.letGo(id)
    if (this.open.size + this.pending === 0) this.connection.drop(this)
  }

  lose(error: Unreachable): void {
    if (this.lost) return
    this.lost = error
    this.onLost(error)
    for (const [id, isWrite] of this.open) if (!isWrite) this.connection.letGo(id)
    for (const cancel of this.cancels) cancel()
    for (const deliver of this.early.values()) deliver()
    this.early.clear()
  }

  /**
   * Sends a report along with the next call, if the program makes one in this turn of the event loop. It is false while
   * another request is under way, since that may be waiting for this very step.
   */
  reportWithNext(id: string, report: Report): boolean {
    if (this.pending > 0 || this.previous || this.lost) return false
    this.previous = { id, report }
    setImmediate(() => this.sendPrevious())
    return true
  }

  private sendPrevious(): void {
    const { previous } = this
    this.previous = undefined
    if (previous) this.send(`steps/${previous.id}/report`, previous.report).catch(() => {})
  }

  /** Takes its place in the order before it returns. */
  async send<Answer extends { readonly order?: number | undefined }>(
    path: string,
    body: object,
    isFirst = false,
  ): Promise<Answer> {
    if (this.lost) throw this.lost
    if (path !== "steps") this.sendPrevious()
    const { previous } = this
    this.previous = undefined
    this.pending++
    this.connection.keep(this)
    try {
      const sequence = isFirst ? undefined : this.nextSequence++
      const answer = await this.connection.post<Answer>(path, { sequence, previous, ...body }, this.cancels)
      if (answer.order !== undefined && !this.lost) await this.turnOf(answer.order)
      return answer
    } catch (error) {
      if (error instanceof Unreachable) this.lose(error)
      else if (!isFirst && missedItsTurn(error)) this.lose(new Unreachable("it refused a request of this task"))
      throw error instanceof Unreachable ? this.lost : error
    } finally {
      this.pending--
      this.leave()
    }
  }

  /** One answer per turn of the event loop, so that the program has acted on each before it sees the next. */
  private turnOf(order: number): Promise<void> {
    const pump = () => {
      const deliver = this.early.get(this.nextOrder)
      if (!deliver) return
      this.early.delete(this.nextOrder++)
      deliver()
      if (this.early.size > 0) setImmediate(pump)
    }
    return new Promise((deliver) => {
      this.early.set(order, deliver)
      pump()
    })
  }
}
