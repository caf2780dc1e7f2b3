// What is done to a store from outside a step. Each is eager: it throws on bad input.
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type { Scope } from "../inspect/request.ts"
import type { StoreError } from "../store/database.ts"
import { encode, shownForm } from "../values/codec.ts"
import { InvalidInput } from "../values/errors.ts"
import { taskIdFor } from "../values/keys.ts"
import { toSpaces } from "../values/spaces.ts"
import { checkChoice, checkName, checkOptions, printable } from "../values/text.ts"
import { namespaceIn, surrounding } from "./frame.ts"
import type { Engine, Frame } from "./model.ts"
import type { NamespaceOptions } from "./options.ts"
import { taint } from "./steps/inheritance.ts"
import { readTrajectory, type Trajectory } from "./tasks/trace.ts"
import { markOutside } from "./writes/marking.ts"

const known = new Set(["namespace"])

function namespaceOf(engine: Engine, ambient: Frame | undefined, options: NamespaceOptions, operation: string): string {
  checkOptions(options, operation, known)
  return namespaceIn(engine, surrounding(ambient, options.namespace, operation), options.namespace)
}

export function invalidate(
  engine: Engine,
  ambient: Frame | undefined,
  spaces: string | readonly string[],
  options: NamespaceOptions = {},
): Effect.Effect<void, StoreError> {
  const namespace = namespaceOf(engine, ambient, options, "invalidate()")
  const list = toSpaces(spaces, "The argument of invalidate()")
  if (ambient?.mode === "offline" && ambient.engine === engine) return Effect.void
  if (ambient?.step) taint(ambient.step, "write", "it calls invalidate()")
  return markOutside(engine, namespace, list, "invalidate()")
}

export const lookup = (
  engine: Engine,
  ambient: Frame | undefined,
  key: string,
  options: NamespaceOptions = {},
): Effect.Effect<Trajectory | undefined, StoreError> =>
  readTrajectory(engine, namespaceOf(engine, ambient, options, "lookup()"), key)

/** Whether there was anything to forget. */
export const forget = (
  engine: Engine,
  ambient: Frame | undefined,
  key: string,
  options: NamespaceOptions = {},
): Effect.Effect<boolean, StoreError> =>
  engine.store.forget(taskIdFor(namespaceOf(engine, ambient, options, "forget()"), key))

/** Inside a task or a session, a report that names no namespace is about that scope's. */
export const scoped = <Query extends Scope>(engine: Engine, ambient: Frame | undefined, query: Query): Query =>
  query?.allNamespaces === true || query?.namespace !== undefined
    ? query
    : { ...query, namespace: namespaceIn(engine, ambient, undefined) }

/** What someone found out about a write in doubt. */
export interface Resolution extends NamespaceOptions {
  /** `"done"`: it took effect, and later tries get `result`. `"retry"`: it did not, and the next try runs it. */
  readonly outcome: "done" | "retry"
  readonly result?: unknown
}

const resolutionOptions = new Set(["outcome", "result", "namespace"])

const obstacles: Record<string, string> = {
  unknown: "does not exist. The view reprise.receipts lists them.",
  running: "belongs to a write that is still running. Wait until it ends or its process is gone.",
  done: "belongs to a write that is known to have run, so it cannot be retried.",
}

/** A receipt's id is unique in the store, so a namespace only narrows where it may be found. */
export function resolve(engine: Engine, receipt: string, resolution: Resolution): Effect.Effect<void, StoreError> {
  checkOptions(resolution, "resolve()", resolutionOptions)
  const { outcome, result, namespace } = resolution
  if (namespace !== undefined) checkName(namespace, "namespace")
  const state = checkChoice(outcome, "outcome", ["done", "retry"])
  const value =
    state === "done"
      ? Result.getOrThrowWith(encode(result), (why) => new InvalidInput("result", `cannot be stored: ${why}.`))
      : undefined
  const settlement = { receipt: printable(String(receipt)), state, value, shown: value && shownForm(value) }
  return Effect.flatMap(engine.store.resolve(namespace, settlement), (answer) =>
    answer === "ok"
      ? Effect.void
      : Effect.fail(new InvalidInput(`Receipt ${settlement.receipt}`, obstacles[answer] ?? answer)),
  )
}
