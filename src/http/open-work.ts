// The tasks, sessions and running steps that clients have open on this server. Each is a fiber in the engine, whose body
// waits until the client says how it ended. If the client falls silent, its fibers are interrupted. The engine then acts
// as it does when a local process dies: nothing is committed, and a `once` write is in doubt.
import { randomUUID } from "node:crypto"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import type { Frame, Task } from "../engine/index.ts"
import { limits } from "../values/limits.ts"
import type { Grant } from "./access.ts"
import { httpLimits } from "./limits.ts"
import { expired, Refusal } from "./problem.ts"
import type { Report } from "./protocol.ts"
import type { RequestGroup } from "./request-group.ts"

/** What the engine runs in place of the client's code. It ends when the client says so. */
export type RemoteBody = (frame: Frame) => Effect.Effect<unknown, unknown>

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

/** The engine has entered its body, and waits for the client. */
export type Entered = Open & Required<Pick<Open, "fiber" | "frame">>

/** A read that a client ran without asking has the id of its task, a dot and a number. Any other id comes back whole. */
export const taskIdIn = (id: string): string => id.split(".", 1)[0] as string

export class OpenWork {
  isClosing = false
  private readonly open = new Map<string, Open>()
  private bytes = 0
  /** What each open task has been charged. */
  private readonly charged = new Map<Task, number>()

  get size(): number {
    return this.open.size
  }

  /** A token finds only what it began itself. */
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

  /** It also finds the group of a read that the server has yet to be told of. */
  groupOf(grant: Grant, id: string): RequestGroup {
    return (this.find(grant, id) ?? this.get(grant, taskIdIn(id))).group
  }

  refuseIfClosing(): void {
    if (this.isClosing) throw new Refusal("ShuttingDown", "The server is shutting down and takes no new work.")
  }

  /** Counts memory towards the server's limit. A task holds all of its steps, but a session only `limits.sessionBytes`. */
  charge(group: RequestGroup, frame: Frame | undefined, bytes: number): void {
    if (group.members.size === 0) return
    if (frame?.task && this.chargeTask(frame.task, bytes)) return
    const added = Math.max(0, Math.min(bytes, limits.sessionBytes - group.bytes))
    group.bytes += added
    this.bytes += added
  }

  /**
   * Starts `run` at once. The effect ends when the engine enters the body, or with the engine's answer if it has one
   * without running the body. A full server refuses only here, so a write that has run can always be reported.
   */
  begin(
    group: RequestGroup,
    kind: Open["kind"],
    run: (body: RemoteBody, open: Open) => Effect.Effect<unknown, unknown>,
    id: string = randomUUID(),
  ): Effect.Effect<Entered | { readonly answer: unknown }, unknown> {
    if (this.open.size >= httpLimits.open || this.bytes >= httpLimits.heldBytes)
      throw new Refusal("Overloaded", "The server holds as many open tasks and steps as it can. Try again shortly.")
    const open: Open = { id, kind, group, bodyExit: Deferred.makeUnsafe() }
    const reached = Deferred.makeUnsafe<Entered | { answer: unknown }, unknown>()
    const work = run((frame) => {
      open.frame = frame
      if (kind === "task" && frame.task) this.charged.set(frame.task, 0)
      // The timeout starts only now, because until here the client was waiting for the server.
      group.timer ??= setTimeout(() => this.expireUnlessHeard(group), group.timeoutMs).unref()
      group.touch()
      Deferred.doneUnsafe(reached, Exit.succeed(open as Entered))
      return Deferred.await(open.bodyExit)
    }, open)

    this.open.set(id, open)
    group.members.add(id)
    const fiber = (open.fiber = Effect.runFork(work))
    fiber.addObserver((exit) => {
      this.remove(open)
      const answer = Exit.map(exit, (answer) => ({ answer }))
      Deferred.doneUnsafe(reached, Exit.hasInterrupts(exit) ? Exit.fail(expired()) : answer)
    })
    // A client that hangs up before it is answered never learns the id, so it could never end the work.
    return Effect.onInterrupt(Deferred.await(reached), () => Effect.sync(() => fiber.interruptUnsafe()))
  }

  /** Ends the body at once. The effect ends when the engine has stored what follows from that. */
  finish(open: Entered, exit: Exit.Exit<unknown, unknown>): Effect.Effect<Exit.Exit<unknown, unknown>> {
    if (!this.open.has(open.id) || !Deferred.doneUnsafe(open.bodyExit, exit)) throw expired()
    return Fiber.await(open.fiber)
  }

  /** Ends all that the group has open, innermost first, as if its client had died. */
  giveUp(group: RequestGroup): void {
    for (const id of [...group.members].reverse()) {
      const open = this.open.get(id)
      open?.fiber?.interruptUnsafe()
      // Its fiber may take a while to end, and no request may find it meanwhile.
      if (open) Deferred.doneUnsafe(open.bodyExit, Exit.interrupt())
    }
  }

  /** For a shutdown. */
  readonly interruptAll: Effect.Effect<void> = Effect.suspend(() =>
    Fiber.interruptAll([...this.open.values()].flatMap(({ fiber }) => fiber ?? [])),
  )

  /** The server itself may have stalled, with heartbeats waiting in its sockets. So it gives them a moment to be read. */
  private expireUnlessHeard(group: RequestGroup): void {
    const heard = group.requests
    setTimeout(() => group.requests === heard && this.giveUp(group), 50).unref()
  }

  /** False if the task has ended. */
  private chargeTask(task: Task, bytes: number): boolean {
    const before = this.charged.get(task)
    if (before === undefined) return false
    this.charged.set(task, before + bytes)
    this.bytes += bytes
    return true
  }

  /** A task around it keeps its steps for a retry. A session does not, so a session may run any number of tasks. */
  private release(task: Task): void {
    const bytes = this.charged.get(task) ?? 0
    this.charged.delete(task)
    this.bytes -= bytes
    if (task.settings.parent) this.chargeTask(task.settings.parent, bytes)
  }

  private remove({ id, kind, group, frame }: Open): void {
    if (kind === "task" && frame?.task) this.release(frame.task)
    this.open.delete(id)
    group.members.delete(id)
    if (group.members.size > 0) return
    this.bytes -= group.bytes
    group.bytes = 0
    group.end()
  }
}
