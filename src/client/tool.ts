// `tool`, `task.step` and `currentStep` for a client. The engine's own code checks the options. Options that are functions,
// such as `reads` and `key`, are called here, and the server is sent what they return.
import * as Result from "effect/Result"
import {
  applied,
  type Definition,
  defineStep,
  defineTool,
  describe,
  identify,
  mayReuse,
  mayShare,
  type Partitioning,
  type StepOptions,
  type ToolOptions,
} from "../engine/index.ts"
import type { CurrentStep } from "../promise/tool.ts"
import { type Starter, sourceOf } from "../source/index.ts"
import { snapshot } from "../values/codec.ts"
import { InvalidInput, PartitionRequired, ScopeClosed } from "../values/errors.ts"
import { identityOf } from "../values/keys.ts"
import { limits } from "../values/limits.ts"
import { readableJson } from "../values/readable.ts"
import { toSpaces } from "../values/spaces.ts"
import { checkFunction } from "../values/text.ts"
import { type Call, perform } from "./call.ts"
import { ambient, type ClientState, type Frame, joinable } from "./frame.ts"
import { refuseAudit, refuseLocalOptions } from "./options.ts"
import { declarationOf } from "./tool-list.ts"
import { toWire } from "./wire.ts"

type Fn = (...args: unknown[]) => unknown

/** Identifies a call as the engine will. Arguments that cannot be identified are refused here, as in the library. */
function identityIn(
  around: Frame | undefined,
  definition: Definition,
  args: unknown[],
  partitioning?: Partitioning,
  partitionValue?: unknown,
): Pick<Call, "id" | "isScopedRead"> {
  const namespace = around?.namespace ?? ""
  const where = {
    namespace,
    mode: "auto",
    engineVersion: "",
    partitioning,
    partitionValue,
    isInScope: true,
    isExcluded: false,
  } as const
  const call = Result.getOrThrow(identify(definition, args, where))
  return { id: call.id, isScopedRead: definition.kind === "read" && mayReuse(call) && !mayShare(call) }
}

const shown = (args: readonly unknown[], { redact }: Definition) =>
  readableJson(args, { redact, maxBytes: limits.shownArgumentBytes })

export function remoteTool(own: ClientState, options: ToolOptions<unknown[], unknown>, fn: Fn): Fn {
  const definition = defineTool(options, checkFunction(fn, options))
  const { name, key, once } = definition
  refuseLocalOptions(options, `"${name}"`)
  refuseAudit(options)
  if (!definition.partitioning && ambient.getStore()?.isOver === false)
    throw new PartitionRequired(name, "is defined inside a task, a session or another tool")
  const tool = declarationOf(definition, options.version, definition.version.slice(1))
  const declared = JSON.stringify(tool)
  own.toolList.add(definition, declared)

  async function call(this: unknown, ...args: unknown[]) {
    const around = joinable(ambient.getStore(), `Tool "${name}"`)
    const client = around?.client ?? own
    if (client !== own) client.toolList.add(definition, declared)
    const partitioning = definition.partitioning ?? (definition.kind === "read" ? client.partitioning : undefined)
    const instance = typeof options.partition === "function" ? this : undefined
    const partition = partitioning?.valueFor(instance)
    const { id, isScopedRead } = identityIn(around, definition, args, partitioning, partition)
    const argsAsCalled = snapshot(args)
    const request = {
      tool,
      args: ((key ? JSON.parse(shown(args, definition)) : identityOf(args)) as unknown[]).map((arg) =>
        toWire(arg, "args"),
      ),
      key: key && toWire(applied(definition, "key", args), "key"),
      partition: partitioning && toWire(partition, "partition"),
      partitionBy: partitioning?.by,
      businessKey: typeof once === "function" ? toWire(applied(definition, "once", args), "once") : undefined,
      reads: definition.reads(args),
      writes: definition.writes(args),
    }
    return perform({
      client,
      around,
      definition,
      request,
      declared,
      id,
      isScopedRead,
      args,
      shownArgs: () => shown(argsAsCalled(), definition),
      run: () => fn.apply(instance, argsAsCalled()),
    })
  }
  return Object.defineProperty(call, "name", { value: name })
}

/** `task.step`. The step belongs to `task`. If one of that task's steps is running, it is nested in that step. */
export async function remoteStep(
  task: Frame,
  starter: Starter,
  name: string,
  fn: Fn,
  options: StepOptions = {},
): Promise<unknown> {
  if (typeof fn !== "function") throw new InvalidInput(`Step "${name}"`, "needs a function to run.")
  const { trace, client } = task
  const args = options?.inputs === undefined ? [] : [options.inputs]
  const source = options?.version === undefined ? sourceOf(fn, starter) : undefined
  const code = source ? source.version + (args.length === 0 ? trace?.unseenResults : "") : ""
  const definition = Result.getOrThrow(defineStep(name, code, options))
  refuseLocalOptions(options, `"${name}"`)
  const here = ambient.getStore()
  const around = joinable(here?.trace === trace ? here : task, `Step "${name}"`)
  const { id, isScopedRead } = identityIn(around, definition, args)
  const inputs = args.length > 0 ? toWire(options.inputs, "inputs") : undefined
  if (args.length === 0) {
    trace?.oneOffs.set(name, (trace.oneOffs.get(name) ?? 0) + 1)
    // Steps that start in the same tick may have the same name, so they are counted before this one decides.
    await Promise.resolve()
  }
  const repeated = (args.length === 0 && (trace?.oneOffs.get(name) ?? 0) > 1 && task.mode !== "offline") || undefined
  if (repeated)
    client.warn(`repeated ${name}`, `The step "${name}" runs live, because ${describe({ _tag: "RepeatedName" })}.`)
  return perform({
    client,
    around,
    definition,
    request: { tool: declarationOf(definition, options.version, code), inputs, repeated, origin: source?.origin },
    declared: undefined,
    id,
    isScopedRead,
    args,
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
  const { client, group, id, step } = frame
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
      client.writes++
      const path = `steps/${id}/spaces`
      // Only a numbered request can tell the server of a step that it does not know yet.
      const announce = () => (step.isUnasked ? group.send(path, { writes }) : client.connection.post(path, { writes }))
      const stored = (id ? announce() : Promise.reject(group.lost)).then(() => {})
      // The tool need not await this, because its report lists the key spaces again.
      stored.catch(() => {})
      return stored
    },
  }
}
