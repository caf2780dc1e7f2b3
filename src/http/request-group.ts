// A request group is a client's outermost task, session or step, together with everything inside it. The group has its
// own view of the engine and one timeout, and its requests are applied in one order.
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { type Engine, fields, viewOf } from "../engine/index.ts"
import { decode, encode } from "../values/codec.ts"
import { toMillisOr } from "../values/duration.ts"
import { InvalidInput } from "../values/errors.ts"
import { splitChunks } from "../values/stream.ts"
import { type Grant, namespaceFor } from "./access.ts"
import { checkValues } from "./input.ts"
import { httpLimits } from "./limits.ts"
import { expired, type Refusal } from "./problem.ts"
import type { Opening } from "./protocol.ts"
import { ClientTools } from "./tools.ts"

/** Stands for a result that the client did not send. It is a class because the engine stores no instance of one. */
export class UnsentResult {}

export class RequestGroup {
  readonly grant: Grant
  readonly engine: Engine
  readonly tools = new ClientTools()
  readonly timeoutMs: number
  /** The ids of its tasks, sessions and steps that are open. */
  readonly members = new Set<string>()
  /** About how much memory its members hold, apart from its tasks. */
  bytes = 0
  /** How many requests and heartbeats have named one of its members. */
  requests = 0
  /** Fires when the client has been silent for `timeoutMs`. */
  timer: NodeJS.Timeout | undefined
  /** One of its tasks may run reads without asking, so the client needs a new stamp from time to time. */
  needsStamps = false
  private readonly isRich: boolean
  /** By `sequence`, the requests that have arrived before an earlier one. */
  private readonly waiting = new Map<number, (isInTurn: boolean) => void>()
  private nextSequence = 0
  private nextOrder = 0

  constructor(shared: Engine, grant: Grant, request: Opening) {
    const { min, max } = httpLimits.timeout
    this.timeoutMs = toMillisOr(request.timeout, "timeout", httpLimits.timeout.default)
    if (this.timeoutMs < min || this.timeoutMs > max)
      throw new InvalidInput("timeout", `must be between ${min} milliseconds and an hour.`)
    this.grant = grant
    this.isRich = request.encoding === "rich"
    this.engine = viewOf(shared, {
      namespace: namespaceFor(grant, request.namespace) ?? shared.root.namespace,
      mode: request.mode ?? shared.root.mode,
      registry: this.tools,
      // The server's default partition must not apply to a client's reads.
      partitioning: undefined,
      version: request.engineVersion === undefined ? shared.version : fields.versionDigest(request.engineVersion),
      // The client gives these warnings itself. Here they would take memory for every tool name of every client.
      warn: (topic, message) =>
        /^(unstored|repeated|personal) /.test(topic ?? "") ? undefined : shared.warn(topic, message),
    })
  }

  /** Notes that the client has been heard from, which restarts the timeout. */
  touch(): void {
    this.requests++
    this.timer?.refresh()
  }

  fromWire(value: unknown, field: string): unknown {
    if (!this.isRich || value === undefined) return value
    if (typeof value === "string") checkValues(value, field)
    return Result.getOrThrowWith(
      Result.try(() => decode(value as string)),
      () => new InvalidInput(field, "is not in the rich encoding."),
    )
  }

  argsFromWire(args: readonly unknown[] = []): unknown[] {
    if (this.isRich) checkValues(args.filter((arg) => typeof arg === "string").join(), "args")
    return args.map((arg) => this.fromWire(arg, "args"))
  }

  /** Results are stored in the rich encoding, so a client that uses it is sent the stored `text` as it is. */
  toWire(value: () => unknown, text?: string): unknown {
    if (!this.isRich) return value()
    return text !== undefined && !splitChunks(text) ? text : Result.getOrUndefined(encode(value()))
  }

  /**
   * Parallel requests overtake each other on the network, but a recording depends on the order in which steps start and
   * end. So requests with a `sequence` start in that order, and each answer says in `order` when the engine gave it.
   */
  inTurn<A extends object, E>(sequence: number | undefined, start: () => Effect.Effect<A, E>) {
    this.touch()
    if (sequence === undefined) return Effect.suspend(start)
    const ahead = sequence - this.nextSequence
    if (ahead < 0 || ahead > httpLimits.open || this.waiting.has(sequence))
      throw new InvalidInput("sequence", `is ${sequence}, but ${this.nextSequence} is next.`)
    const turn = Effect.callback<A, E | Refusal>((resume) => {
      this.waiting.set(sequence, (isInTurn) => resume(isInTurn ? startNow(start) : Effect.fail(expired())))
      for (let next = this.waiting.get(this.nextSequence); next; next = this.waiting.get(this.nextSequence)) {
        this.waiting.delete(this.nextSequence++)
        next(true)
      }
    })
    return Effect.map(turn, (answer) => ({ ...answer, order: this.nextOrder++ }))
  }

  /** For when its last member has ended. Requests that still wait for their turn are refused. */
  end(): void {
    clearTimeout(this.timer)
    this.timer = undefined
    for (const turn of this.waiting.values()) turn(false)
    this.waiting.clear()
  }
}

/** Calls `start` at once. `Effect.suspend` would leave that to a fiber, which might run after the next request's. */
const startNow = <A, E>(start: () => Effect.Effect<A, E>): Effect.Effect<A, E> =>
  Result.getOrElse(Result.try(start), (error) => Effect.die(error))
