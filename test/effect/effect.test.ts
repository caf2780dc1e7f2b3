import { AsyncLocalStorage } from "node:async_hooks"
import { Data, Deferred, Effect, Exit, Fiber } from "effect"
import { currentStep, invalidate, lookup, Reprise, Task, tool, withSession, withTask } from "reprise/effect"
import { expect, test } from "vitest"
import { describeStores } from "../support/stores.ts"
import { sources, world } from "../support/tools.ts"

class NotFound extends Data.TaggedError("NotFound") {}

test("AsyncLocalStorage survives a fiber's suspensions", async () => {
  const storage = new AsyncLocalStorage()
  const gate = Deferred.makeUnsafe()
  const seen = storage.run("mine", () => Effect.runPromise(Effect.map(Deferred.await(gate), () => storage.getStore())))
  storage.run("theirs", () => Deferred.doneUnsafe(gate, Exit.void))
  expect(await seen).toBe("mine")
})

describeStores("the Effect API", (store) => {
  const run = (effect) =>
    Effect.runPromise(Effect.provide(effect, Reprise.layer({ ...store.options, namespace: store.namespace })))

  function counter() {
    let calls = 0
    return tool({ name: "count", kind: "read", reads: [] }, (path) =>
      Effect.gen(function* () {
        yield* (yield* currentStep).reads(path)
        return path === "missing" ? yield* new NotFound() : ++calls
      }),
    )
  }

  test("records, replays and partly replays", async () => {
    const count = counter()
    const report = Effect.gen(function* () {
      const task = yield* Task
      yield* Effect.all([count("a"), count("b")], { concurrency: 2 })
      yield* task.step("id", () => Effect.sync(Math.random))
      return sources(task)
    }).pipe(withTask("k"))
    expect(await run(report)).toEqual(["live", "live", "live"])
    expect(await run(report)).toEqual(["replay", "replay", "replay"])
    expect(await run(Effect.andThen(invalidate("b"), report))).toEqual(["replay", "live", "live"])
  })

  test("errors are typed failures, the tool's and ours", async () => {
    const count = counter()
    expect(await run(Effect.flip(withTask(count("missing"), "k")))).toBeInstanceOf(NotFound)
    expect((await run(Effect.flip(count(() => {}))))._tag).toBe("UnkeyableArgument")
    const twice = Effect.andThen(count("a"), count("a")).pipe(withSession({ onDuplicate: "throw" }))
    expect((await run(Effect.flip(twice)))._tag).toBe("DuplicateToolCall")
  })

  test("only a success commits: not an interruption, a defect or a failing finalizer", async () => {
    const count = counter()
    const program = Effect.gen(function* () {
      const started = yield* Deferred.make()
      const body = count("a").pipe(Effect.andThen(Deferred.succeed(started, undefined)), Effect.andThen(Effect.never))
      const fiber = yield* Effect.forkChild(withTask(body, "k"))
      yield* Deferred.await(started)
      yield* Fiber.interrupt(fiber)
      for (const ending of [Effect.die("bug"), Effect.addFinalizer(() => Effect.die("bug"))])
        yield* Effect.exit(withTask(Effect.andThen(count("a"), ending), "k", { wait: 0 }))
      return [yield* lookup("k"), yield* count("a")]
    })
    expect(await run(program)).toEqual([undefined, 4])
  })

  test("tools of either API join a task of the other", async () => {
    const engine = store.engine()
    const { get } = world(engine, { a: 1 })
    const count = counter()
    const provide = Effect.provide(Reprise.layerFrom(engine))
    await Effect.runPromise(
      provide(
        withTask(
          Effect.promise(() => get("a").then(() => get("b"))),
          "effect",
        ),
      ),
    )
    await engine.withTask("promise", () => Effect.runPromise(provide(count("a"))))
    expect([(await engine.lookup("effect")).steps.length, (await engine.lookup("promise")).steps.length]).toEqual([
      2, 1,
    ])
  })
})
