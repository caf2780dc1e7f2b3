// `tool`, `task.step` and `currentStep` for a client. Options are checked by the engine's own code, and those that are
// functions are applied here, so that the server gets data.
import * as Result from "effect/Result"
import { type Definition, defineStep, defineTool, type StepOptions, type ToolOptions } from "../engine/index.ts"
import type { CurrentStep } from "../promise/tool.ts"
import { encode, snapshot } from "../values/codec.ts"
import { InvalidInput, PartitionRequired, ScopeClosed } from "../values/errors.ts"
import { businessKey, callIdFor, canonical, identityOf } from "../values/keys.ts"
import { limits } from "../values/limits.ts"
import { readableJson } from "../values/readable.ts"
import { toSpaces } from "../values/spaces.ts"
import { currentBranch } from "./branches.ts"
import { markPersonal, perform } from "./call.ts"
import { ambient, type Core, type Frame, joinable } from "./frame.ts"
import { declarationOf, refuseLocalOptions } from "./toolbox.ts"
import { unseenResults } from "./trace.ts"

type Fn = (...args: unknown[]) => unknown

/** What cannot be keyed is refused as the library refuses it. */
function toWire(value: unknown, field: string): string {
  canonical(value, field)
  return Result.getOrThrowWith(encode(value), (why) => new InvalidInput(field, `cannot be sent: ${why}.`))
}

const shown = (args: readonly unknown[], { redact }: Definition) =>
  readableJson(args, { redact, maxBytes: limits.shownArgumentBytes })

export function remoteTool(own: Core, options: ToolOptions<unknown[], unknown>, fn: Fn): Fn {
  const definition = defineTool(options, fn)
  const { name, key, once } = definition
  refuseLocalOptions(options, `"${name}"`)
  if (!definition.isPartitioned && ambient.getStore()?.isOver === false)
    throw new PartitionRequired(name, "is defined inside a task, a session or another tool")
  const tool = declarationOf(definition, options.version, definition.version.slice(1))
  const declared = JSON.stringify(tool)
  own.toolbox.add(definition, declared)

  async function call(this: unknown, ...args: unknown[]) {
    const around = joinable(ambient.getStore(), `Tool "${name}"`)
    const core = around?.core ?? own
    if (core !== own) core.toolbox.add(definition, declared)
    const given = options.partition
    const instance = typeof given === "function" ? this : undefined
    const partition = definition.partition(instance)
    if (definition.followsCaller) markPersonal(around, definition, partition)
    const identity = key ? key(...args) : identityOf(args)
    const identityText = canonical(identity, key ? "key" : "args")
    const business = typeof once === "function" ? once(...args) : undefined
    const businessText = typeof once === "function" ? businessKey(name, business) : undefined
    const argsAsCalled = snapshot(args)
    const request = {
      tool,
      args: ((key ? JSON.parse(shown(args, definition)) : identity) as unknown[]).map((arg) => toWire(arg, "args")),
      key: key && toWire(identity, "key"),
      partition: partition ? toWire(typeof given === "function" ? given(instance) : given, "partition") : undefined,
      businessKey: business === undefined ? undefined : toWire(business, "once"),
      reads: definition.reads(args),
      writes: definition.writes(args),
    }
    return perform({
      core,
      around,
      definition,
      request,
      declared,
      id: (namespace) => callIdFor(namespace, "tool", name, partition, identityText, businessText),
      shownArgs: () => shown(argsAsCalled(), definition),
      run: () => fn.apply(instance, argsAsCalled()),
    })
  }
  return Object.defineProperty(call, "name", { value: name })
}

/** It belongs to the task that it is called on, nested in whichever of that task's steps is running. */
export async function remoteStep(task: Frame, name: string, fn: Fn, options: StepOptions = {}): Promise<unknown> {
  if (typeof fn !== "function") throw new InvalidInput(`Step "${name}"`, "needs a function to run.")
  const unseen = options?.inputs === undefined && task.trace && unseenResults.get(task.trace)
  const source = fn.toString() + (unseen || "")
  const definition = defineStep(name, source, options)
  refuseLocalOptions(options, `"${name}"`)
  const here = ambient.getStore()
  const args = options.inputs === undefined ? [] : [options.inputs]
  const identity = canonical(args, "inputs")
  return perform({
    core: task.core,
    around: joinable(here?.trace === task.trace ? here : task, `Step "${name}"`),
    definition,
    request: {
      tool: declarationOf(definition, options.version, source),
      inputs: args.length > 0 ? toWire(options.inputs, "inputs") : undefined,
      branch: args.length > 0 ? undefined : currentBranch(),
    },
    declared: undefined,
    id: (namespace) => callIdFor(namespace, "step", name, "", identity, undefined),
    shownArgs: () => shown(args, definition),
    run: fn,
  })
}

/** The step that is running. Only inside a tool or a `task.step` of a client. */
export function currentStep(): CurrentStep {
  let frame = ambient.getStore()
  while (frame && !frame.step && frame.trace === frame.outer?.trace) frame = frame.outer
  if (!frame?.step) throw new InvalidInput("currentStep()", "is only available inside a tool or a task.step.")
  const running = frame
  const { core, visit, id, step } = frame
  const checked = (spaces: string[], method: string) => {
    if (running.isOver) throw new ScopeClosed(`currentStep().${method}()`)
    return toSpaces(spaces.flat(), `${method}()`)
  }
  return {
    idempotencyKey: step.idempotencyKey,
    reads: (...spaces) => checked(spaces, "reads").forEach((space) => step.reads.push(space)),
    writes: (...spaces) => {
      const writes = checked(spaces, "writes")
      writes.forEach((space) => step.writes.push(space))
      core.writes++
      const announced = id ? core.link.post<void>(`steps/${id}/spaces`, { writes }) : Promise.reject(visit.lost)
      const stored = announced.then(() => {})
      // Awaiting is optional: the report names them again.
      stored.catch(() => {})
      return stored
    },
  }
}
