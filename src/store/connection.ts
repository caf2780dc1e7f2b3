// What every operation of the store shares: the database, and the time and the clock that its latest answer reported.

import { performance } from "node:perf_hooks"
import * as Effect from "effect/Effect"
import { BoundedMap } from "../values/bounded.ts"
import { isDefinition } from "../values/spaces.ts"
import { attempt, type Database, type Op } from "./database.ts"
import type { Cell } from "./driver.ts"
import { type Marks, parseMarks } from "./marks.ts"
import type { RoutineCall } from "./routine.ts"

export class Connection {
  readonly database: Database
  readonly #redefined = new BoundedMap<string, number>(10_000)
  #clock = 0
  #hasUnsettledMarks = false
  #heardAt = 0
  #skew = Date.now() - performance.now()

  constructor(database: Database) {
    this.database = database
  }

  /** The database's time in milliseconds, estimated from its answers and from what has passed here since. */
  get now(): number {
    return Math.floor(this.#skew + performance.now())
  }

  /** The highest mark that was seen. */
  get clock(): number {
    return this.#clock
  }

  /** How long ago the last status came. */
  get ageMs(): number {
    return performance.now() - this.#heardAt
  }

  get hasUnsettledMarks(): boolean {
    return this.#hasUnsettledMarks
  }

  /** Many answers begin with a status, as `reprise._status` writes it. This takes note of it, and returns the cells. */
  readonly noteStatus = (cells: Cell[], sentAt: number): Cell[] => {
    const [time, clock, unsettled] = cells[0]?.split(",") ?? []
    if (time === undefined) return cells
    // The database read its time after the statement was sent and before the answer came. An earlier estimate stands if
    // it fits that, so an answer that was slow to arrive does not turn the time back.
    const earlier = this.#heardAt > 0 ? Math.min(this.#skew, Number(time) - sentAt) : -Infinity
    this.#heardAt = performance.now()
    this.#skew = Math.max(earlier, Number(time) - this.#heardAt)
    this.#clock = Number(clock)
    this.#hasUnsettledMarks = unsettled !== undefined
    return cells
  }

  readonly readMarks = (text: Cell | undefined): Marks => {
    const marks = parseMarks(text)
    for (const tag of marks?.keys() ?? [])
      if (isDefinition(tag.slice(1))) this.#redefined.set(tag.slice(1), performance.now())
    return marks
  }

  /** When the store last said that this definition has changed, in this process's time. */
  redefinedAt(space: string): number {
    return this.#redefined.get(space) ?? 0
  }

  /** For work that needs the store. It waits for the answer even when the server has been silent. */
  send({ sql, params }: RoutineCall): Op<Cell[]> {
    return attempt(() => this.database.call(sql, params))
  }

  /** Like `send`, for a routine whose answer begins with a status. */
  sendForStatus(call: RoutineCall): Op<Cell[]> {
    return Effect.suspend(() => {
      const sentAt = performance.now()
      return Effect.map(this.send(call), (cells) => this.noteStatus(cells, sentAt))
    })
  }

  /** For work that can go on without the store. In an outage it fails at once. */
  sendIfUp({ sql, params }: RoutineCall): Promise<Cell[]> {
    return this.database.callIfUp(sql, params)
  }
}
