// Each way into the engine, behind the shape of the Promise API. Every call of `connect` stands for another process.
import * as Effect from "effect/Effect"
import * as Library from "reprise"
import * as Client from "reprise/client"
import * as Fx from "reprise/effect"
import { toPromise } from "../../src/promise/bridge.ts"
import { serveOn } from "../http/support.ts"

const attempt = (fn) => Effect.tryPromise({ try: async () => fn(), catch: (error) => error })
const withSource = (wrapper, fn) => Object.assign(wrapper, { toString: () => fn.toString() })

function throughEffect(engine) {
  const run = (effect, signal) => toPromise(() => Effect.provide(effect, Fx.Reprise.layerFrom(engine)), signal)
  const taskFor = (task) => ({
    get cached() {
      return task.cached
    },
    get steps() {
      return task.steps
    },
    replay: () => Effect.runSync(task.replay()),
    step: (name, fn, options) =>
      run(
        task.step(
          name,
          withSource(() => attempt(fn), fn),
          options,
        ),
      ),
  })
  return {
    tool(options, fn) {
      const tool = Fx.tool(
        options,
        withSource((...args) => attempt(() => fn(...args)), fn),
      )
      return (...args) => run(tool(...args))
    },
    withTask: (key, body, { signal, ...options } = {}) =>
      run(Fx.Task.use((task) => attempt(() => body(taskFor(task)))).pipe(Fx.withTask(key, options)), signal),
    withSession: (body, options) => run(attempt(body).pipe(Fx.withSession(options))),
    invalidate: (...args) => run(Fx.invalidate(...args)),
    forget: (...args) => run(Fx.forget(...args)),
    resolve: (...args) => run(Fx.resolve(...args)),
    stats: (...args) => run(Fx.stats(...args)),
  }
}

export const edges = {
  "the Promise API": async (store) => ({ connect: store.engine, currentStep: Library.currentStep }),
  "the Effect API": async (store) => ({
    connect: (options) => throughEffect(store.engine(options)),
    currentStep() {
      const { idempotencyKey, reads } = Effect.runSync(Fx.currentStep)
      return { idempotencyKey, reads: (...spaces) => Effect.runSync(reads(...spaces)) }
    },
  }),
  HTTP: async (store) => ({ connect: (await serveOn(store)).client, currentStep: Client.currentStep }),
}
