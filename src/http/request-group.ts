// A group is an outermost task, session or step of one client, with everything inside it. It has its own view of the
// engine, one deadline, and one order of requests.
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
import { Refusal } from "./problem.ts"
import type { Opening } from "./protocol.ts"
import { ClientTools } from "./tools.ts"

export const expired = (): Refusal =>
  new Refusal(
    "Expired",
    "Nothing is open under this id: it has ended, its client was silent past its timeout, or another server or token began it.",
  )

/** Stands for a result that the client did not send. The engine stores no class instance. */
export class UnsentResult {}

export class RequestGroup {
  readonly grant: Grant
  readonly engine: Engine
  readonly tools = new ClientTools()
  readonly timeoutMs: number
  /** The ids that are open. */
  readonly members = new Set<string>()
  bytes = 0
  requests = 0
  timer: NodeJS.Timeout | undefined
  private readonly isRich: boolean
  private readonly early = new Map<number, (isInTurn: boolean) => void>()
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
      // The server's own default says nothing of a client's reads.
      partitioning: undefined,
      version: request.engineVersion === undefined ? shared.version : fields.versionDigest(request.engineVersion),
      // These are the client's to say, and its tools' names must not pile up here.
      warn: (topic, message) =>
        /^(unstored|repeated|personal) /.test(topic ?? "") ? undefined : shared.warn(topic, message),
    })
  }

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

  /** The rich encoding is the stored one, so a result's `text` is sent as it is. */
  toWire(value: () => unknown, text?: string): unknown {
    if (!this.isRich) return value()
    return text !== undefined && !splitChunks(text) ? text : Result.getOrUndefined(encode(value()))
  }

  /**
   * Parallel requests overtake each other, but steps are told apart by the order of their calls and their ends. So
   * numbered requests start in the client's order, and their answers are numbered in the engine's.
   */
  inTurn<A extends object, E>(sequence: number | undefined, start: () => Effect.Effect<A, E>) {
    this.touch()
    if (sequence === undefined) return Effect.suspend(start)
    const ahead = sequence - this.nextSequence
    if (ahead < 0 || ahead > httpLimits.open || this.early.has(sequence))
      throw new InvalidInput("sequence", `is ${sequence}, but ${this.nextSequence} is next.`)
    const turn = Effect.callback<A, E | Refusal>((resume) => {
      this.early.set(sequence, (isInTurn) => resume(isInTurn ? started(start) : Effect.fail(expired())))
      for (let next = this.early.get(this.nextSequence); next; next = this.early.get(this.nextSequence)) {
        this.early.delete(this.nextSequence++)
        next(true)
      }
    })
    return Effect.map(turn, (answer) => ({ ...answer, order: this.nextOrder++ }))
  }

  end(): void {
    clearTimeout(this.timer)
    this.timer = undefined
    for (const turn of this.early.values()) turn(false)
    this.early.clear()
  }
}

/** Calls `start` now, and not whenever a fiber gets to it. */
const started = <A, E>(start: () => Effect.Effect<A, E>): Effect.Effect<A, E> =>
  Result.getOrElse(Result.try(start), (error) => Effect.die(error))
