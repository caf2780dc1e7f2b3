// The scopes and live steps that are open for clients. Each is a fiber in the engine whose body waits for the client's
// word. A client that falls silent has its fibers interrupted, which is what the engine sees of a local crash: nothing
// is committed, and a `once` write is in doubt.
import { randomUUID } from "node:crypto"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import type { Engine, Frame } from "../engine/index.ts"
import { limits } from "../values/limits.ts"
import type { Grant } from "./access.ts"
import { httpLimits } from "./limits.ts"
import { Refusal } from "./problem.ts"
import type { Opening, Report } from "./protocol.ts"
import { expired, RequestGroup } from "./request-group.ts"

export type Wait = (frame: Frame) => Effect.Effect<unknown, unknown>

export interface Open {
  readonly id: string
  readonly kind: "task" | "session" | "step"
  readonly group: RequestGroup
  /** What its body returns or fails with. */
  readonly bodyExit: Deferred.Deferred<unknown, unknown>
  fiber?: Fiber.Fiber<unknown, unknown>
  /** Set once the engine has entered its body. */
  frame?: Frame
  report?: Report
}

export type Entered = Open & Required<Pick<Open, "fiber" | "frame">>

export class OpenWork {
  isClosing = false
  private readonly engine: Engine
  private readonly open = new Map<string, Open>()
  private bytes = 0

  constructor(engine: Engine) {
    this.engine = engine
  }

  get size(): number {
    return this.open.size
  }

  /** What another token began does not exist for this one. */
  find(grant: Grant, id: string, kind?: Open["kind"]): Entered | undefined {
    const open = this.open.get(id)
    const isWaiting = open?.frame && !Deferred.isDoneUnsafe(open.bodyExit)
    return isWaiting && open.group.grant === grant && open.kind === (kind ?? open.kind) ? (open as Entered) : undefined
  }

  get(grant: Grant, id: string, kind?: Open["kind"]): Entered {
    const open = this.find(grant, id, kind)
    if (!open) throw expired()
    return open
  }

  refuseIfClosing(): void {
    if (this.isClosing) throw new Refusal("ShuttingDown", "The server is shutting down and takes no new work.")
  }

  /** Where a request belongs: inside what it names, or in a new group. */
  place(grant: Grant, request: Opening): { group: RequestGroup; around: Frame | undefined } {
    const outer = request.within === undefined ? undefined : this.get(grant, request.within)
    if (!outer) this.refuseIfClosing()
    return { group: outer?.group ?? new RequestGroup(this.engine, grant, request), around: outer?.frame }
  }

  /** A task holds all of its steps. Anything else holds no more than a session remembers. */
  charge(group: RequestGroup, frame: Frame | undefined, bytes: number): void {
    if (group.members.size === 0) return
    const added = frame?.task ? bytes : Math.max(0, Math.min(bytes, limits.sessionBytes - group.bytes))
    group.bytes += added
    this.bytes += added
  }

  /**
   * Starts `run` at once. Ends with the open thing when the engine enters its body, or else with the engine's own
   * answer. Only new work is refused for lack of room, so a write that has run can always be reported.
   */
  begin(
    group: RequestGroup,
    kind: Open["kind"],
    run: (wait: Wait, open: Open) => Effect.Effect<unknown, unknown>,
  ): Effect.Effect<Entered | { readonly answer: unknown }, unknown> {
    if (this.open.size >= httpLimits.open || this.bytes >= httpLimits.heldBytes)
      throw new Refusal("Overloaded", "The server holds as many open tasks and steps as it can. Try again shortly.")
    const open: Open = { id: randomUUID(), kind, group, bodyExit: Deferred.makeUnsafe() }
    const reached = Deferred.makeUnsafe<Entered | { answer: unknown }, unknown>()
    const work = run((frame) => {
      open.frame = frame
      // The clock starts now: until here it was the client that waited.
      group.timer ??= setTimeout(() => this.expireUnlessHeard(group), group.timeoutMs).unref()
      group.touch()
      Deferred.doneUnsafe(reached, Exit.succeed(open as Entered))
      return Deferred.await(open.bodyExit)
    }, open)

    this.open.set(open.id, open)
    group.members.add(open.id)
    const fiber = (open.fiber = Effect.runFork(work))
    fiber.addObserver((exit) => {
      this.remove(open)
      const answer = Exit.map(exit, (answer) => ({ answer }))
      Deferred.doneUnsafe(reached, Exit.hasInterrupts(exit) ? Exit.fail(expired()) : answer)
    })
    // A client that hangs up before it is answered will never learn the id.
    return Effect.onInterrupt(Deferred.await(reached), () => Effect.sync(() => fiber.interruptUnsafe()))
  }

  /** Gives the body its exit at once, and ends when the engine has stored what follows from it. */
  finish(open: Entered, exit: Exit.Exit<unknown, unknown>): Effect.Effect<Exit.Exit<unknown, unknown>> {
    if (!this.open.has(open.id) || !Deferred.doneUnsafe(open.bodyExit, exit)) throw expired()
    return Fiber.await(open.fiber)
  }

  /** For a shutdown. */
  readonly interruptAll: Effect.Effect<void> = Effect.suspend(() =>
    Fiber.interruptAll([...this.open.values()].flatMap(({ fiber }) => fiber ?? [])),
  )

  /** If it was this process that stalled, heartbeats are waiting in its sockets. They are read first. */
  private expireUnlessHeard(group: RequestGroup): void {
    const heard = group.requests
    setTimeout(() => {
      if (group.requests !== heard) return
      for (const id of [...group.members].reverse()) this.open.get(id)?.fiber?.interruptUnsafe()
    }, 50).unref()
  }

  private remove({ id, group }: Open): void {
    this.open.delete(id)
    group.members.delete(id)
    if (group.members.size > 0) return
    this.bytes -= group.bytes
    group.bytes = 0
    group.end()
  }
}
