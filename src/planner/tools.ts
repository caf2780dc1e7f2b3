// Which tool a name in a plan stands for in one run, and whom that run acts for.
import { AsyncResource } from "node:async_hooks"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import { type Definition, type Frame, identifyAhead, isCacheable, type Task } from "../engine/index.ts"
import type { Kept, Partitions } from "../plans/kept.ts"

/** Where a call was made from: its `AsyncLocalStorage` values and its Effect services. */
export class Caller {
  readonly #resource = new AsyncResource("reprise.guess")
  readonly services: Context.Context<never>

  constructor(services: Context.Context<never>) {
    this.services = services
  }

  static readonly current: Effect.Effect<Caller> = Effect.map(Effect.context(), (services) => new Caller(services))

  /** `spare` has services to fall back on, for a task that provides them only inside its body. */
  fork<A>(effect: Effect.Effect<A>, spare: Caller = this): Fiber.Fiber<A> {
    const services = Context.merge(spare.services, this.services)
    return this.#resource.runInAsyncScope(() => Effect.runForkWith(services)(effect))
  }
}

export interface Tool {
  readonly definition: Definition
  readonly instance?: unknown
}

export class Tools {
  readonly #task: Task
  readonly #own = new Map<string, Tool>()
  /** The partitions of the tools that the task has yet to call. */
  readonly #expected = new Map<string, string>()

  constructor(task: Task) {
    this.#task = task
  }

  /** The task has defined or called this tool. */
  meet(tool: Tool): void {
    this.#own.set(tool.definition.name, tool)
  }

  /** Undefined while it is not known which copy of the tool is this task's, or on which object it is a method. */
  find(name: string): Tool | undefined {
    const met = this.#own.get(name)
    const definition = met?.definition ?? this.#task.engine.registry.findOnly(name)
    const needsInstance = definition?.detached?.isMethod || definition?.partitioning?.by === "instance"
    return !definition || (needsInstance && met?.instance === undefined) ? undefined : { ...met, definition }
  }

  /** Whether every tool that this name may stand for is a read. */
  isRead(name: string): boolean {
    const { registry } = this.#task.engine
    const met = this.#own.get(name)?.definition
    return met ? isCacheable(met.kind) : registry.isRead(name)
  }

  /** The partitions of the task's calls so far. One tool may have been called under several. */
  partitions(): Map<string, string> {
    const found = new Map<string, string>()
    const seen = new Set([""])
    for (const { tool, call } of this.#task.trace.steps)
      if (seen.size < seen.add(call.partition).size)
        found.set(found.has(tool) ? `${tool}\n${found.size}` : tool, call.partition)
    return found
  }

  /** Those partitions, and the ones that the tools which open these sealed rules would have if they were called now. */
  partitionsFor(frame: Frame, rules: readonly Kept[]): Effect.Effect<Partitions> {
    const names = new Set(rules.flatMap(({ owners = [] }) => owners.map(([, tool]) => tool)))
    const ask = (name: string) => {
      const tool = this.find(name)
      if (!tool) return Effect.void
      const call = identifyAhead(frame, { ...tool.definition, key: undefined, once: false }, tool.instance, [])
      return Effect.ignoreCause(Effect.map(call, ({ partition }) => this.#expected.set(`expected\n${name}`, partition)))
    }
    return Effect.map(Effect.forEach(names, ask), () => new Map([...this.#expected, ...this.partitions()]))
  }
}
