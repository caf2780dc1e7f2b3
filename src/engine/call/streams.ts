// A tool whose result is a stream. The caller gets the stream at once, and the step goes on until it has been read:
// a write is marked only after its last chunk, and a tool that opted in is recorded only if it was read to its end.

import type * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Result from "effect/Result"
import { limits } from "../../values/limits.ts"
import { asFlavour, flavourOf, isStream, joinChunks } from "../../values/stream.ts"
import { accepts, preserve, Streamed } from "../rules/results.ts"
import { ambient, type Body, type Frame, isClosed } from "../state/frame.ts"
import type { Step } from "../state/step.ts"
import { flightsFor } from "./read.ts"
import { unwoken } from "./wakes.ts"

/** Ends the step of a stream that was dropped unread, which would otherwise hold its write open for good. */
const dropped = new FinalizationRegistry<() => void>((end) => end())

class StreamCut extends Error {
  override name = "StreamCut"
}

/** Collects the chunks as they are when they pass, since a producer may reuse one object for all of them. */
function collector({ definition }: Step, source: object) {
  let texts: Result.Result<string[], string> = definition.stream ? Result.succeed([]) : Result.fail("it is a stream")
  let bytes = 0
  let isRefused = false
  return {
    add(chunk: unknown): void {
      isRefused ||= !accepts(definition, chunk)
      if (Result.isFailure(texts)) return
      const text = preserve(chunk, definition.output)
      bytes += Result.isSuccess(text) ? Buffer.byteLength(text.success) + 1 : 0
      if (Result.isFailure(text)) texts = Result.fail(text.failure)
      else if (bytes > limits.resultBytes) texts = Result.fail(`the stream is larger than ${limits.resultBytes} bytes`)
      else texts.success.push(text.success)
    },
    end: (returned: unknown): Streamed =>
      new Streamed(
        Result.flatMap(texts, (texts) =>
          returned === undefined
            ? Result.succeed(joinChunks(flavourOf(source), texts))
            : Result.fail("the stream returned a value"),
        ),
        isRefused,
      ),
  }
}

/** `finish` ends the step, and settles once everything that the step stores is stored. */
function relay(
  frame: Frame,
  step: Step,
  source: AsyncIterable<unknown>,
  finish: (exit: Exit.Exit<Streamed, unknown>) => Promise<void>,
): AsyncGenerator<unknown, unknown> {
  const chunks = collector(step, source)
  const iterator = source[Symbol.asyncIterator]()
  let isOver = false

  const end = (exit: Exit.Exit<Streamed, unknown>) => {
    isOver = true
    return finish(exit)
  }
  // A generator's body runs when it is pulled, so each pull is made inside the step.
  const pull = async (move: () => Promise<IteratorResult<unknown>> | undefined, isCut: boolean) => {
    if (isOver) return { done: true as const, value: undefined }
    const next = await unwoken(() =>
      ambient.run(frame, async () => (await move()) ?? { done: true as const, value: undefined }),
    ).catch((error: unknown) => end(Exit.fail(error)).then(() => Promise.reject(error)))
    if (isCut) await end(Exit.fail(new StreamCut()))
    else if (next.done) await end(Exit.succeed(chunks.end(next.value)))
    else chunks.add(next.value)
    return next
  }
  const cut = (value?: unknown) => pull(() => iterator.return?.(value), true)
  const stream = generator(() => pull(() => iterator.next(), false), cut)
  dropped.register(stream, () => void cut().catch(() => {}))
  return stream
}

/** It is written by hand, because a real generator that is closed before its first pull never runs its `finally`. */
const generator = (
  next: () => Promise<IteratorResult<unknown>>,
  cut: (value?: unknown) => Promise<IteratorResult<unknown>>,
) =>
  ({
    next,
    return: cut,
    throw: (error: unknown) => cut().then(() => Promise.reject(error)),
    [Symbol.asyncIterator]() {
      return this
    },
    [Symbol.asyncDispose]: () => cut().then(() => {}),
  }) as AsyncGenerator<unknown, unknown>

/** Runs the step in a fiber of its own, which outlives the call if the tool returns a stream. */
export const streaming = <E, R>(
  around: Frame,
  step: Step,
  body: Body<unknown, E, R>,
  runStep: (body: Body<unknown, E, R>) => Effect.Effect<unknown, E, R>,
): Effect.Effect<unknown, E, R> =>
  Effect.contextWith((context: Context.Context<R>) => {
    const answered = Deferred.makeUnsafe<unknown, E>()
    const stored = Deferred.makeUnsafe<unknown, E>()

    const untilRead = (frame: Frame, source: AsyncIterable<unknown>) =>
      Effect.callback<Streamed, E>((resume) => {
        const finish = (exit: Exit.Exit<Streamed, unknown>) => {
          resume(exit as Exit.Exit<Streamed, E>)
          const done = Deferred.await(stored)
          return Effect.runPromise(Exit.isSuccess(exit) ? Effect.asVoid(done) : Effect.ignore(done))
        }
        flightsFor(around, step).abandon(step)
        if (!isClosed(around)) step.markSeen()
        Deferred.doneUnsafe(answered, Exit.succeed(asFlavour(flavourOf(source), relay(frame, step, source, finish))))
      })

    const fiber = Effect.runForkWith(context)(
      runStep((frame) =>
        Effect.flatMap(body(frame), (result) => (isStream(result) ? untilRead(frame, result) : Effect.succeed(result))),
      ),
    )
    fiber.addObserver((exit) => {
      Deferred.doneUnsafe(answered, exit)
      Deferred.doneUnsafe(stored, exit)
    })
    return Effect.onInterrupt(Deferred.await(answered), () => Fiber.interrupt(fiber))
  })
