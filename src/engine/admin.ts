// The operations that are not steps: `invalidate`, `lookup` and `forget`.

import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { dropPlan } from "../store/plans.ts"
import { InvalidInput, type RepriseError } from "../values/errors.ts"
import { taskIdFor } from "../values/keys.ts"
import { toSpaces } from "../values/spaces.ts"
import { printable } from "../values/text.ts"
import * as is from "./rules/fields.ts"
import type { InvalidateOptions, NamespaceOptions } from "./rules/options.ts"
import type { Engine } from "./state/engine.ts"
import { type Frame, namespaceIn, surrounding } from "./state/frame.ts"
import { readTrajectory, type Trajectory } from "./task/views.ts"
import { markOutside } from "./write/conclude.ts"

type Operation<A> = Effect.Effect<A, RepriseError>

const whenChecked = <A, B>(input: is.Checked<A>, next: (input: A) => Operation<B>): Operation<B> =>
  Effect.flatMapEager(Effect.fromResult(input), next)

const namespaceOf = (engine: Engine, ambient: Frame | undefined, given: string | undefined, operation: string) =>
  Result.map(surrounding(ambient, given, operation), (around) => namespaceIn(engine, around, given))

export function invalidate(
  engine: Engine,
  ambient: Frame | undefined,
  given: string | readonly string[],
  options: InvalidateOptions = {},
): Operation<void> {
  const input = Result.gen(function* () {
    const { namespace, allNamespaces } = yield* is.decodeOptions(
      { namespace: is.namespace, allNamespaces: is.flag },
      options,
      "invalidate()",
    )
    if (allNamespaces && namespace)
      return yield* Result.fail(new InvalidInput("allNamespaces", "cannot be given together with a namespace."))
    const spaces = yield* is.checked(() => toSpaces(given, "The argument of invalidate()"))
    return { spaces, namespace: allNamespaces ? "" : yield* namespaceOf(engine, ambient, namespace, "invalidate()") }
  })
  return whenChecked(input, ({ spaces, namespace }) => {
    if (ambient?.mode === "offline" && ambient.engine === engine) return Effect.void
    ambient?.step?.live?.basis.taint("write", "it calls invalidate()")
    return markOutside(engine, namespace, spaces, "invalidate()")
  })
}

const taskNamed = (
  engine: Engine,
  ambient: Frame | undefined,
  key: string,
  options: NamespaceOptions,
  operation: string,
) =>
  Result.gen(function* () {
    const given = yield* is.decodeOptions({ namespace: is.namespace }, options, operation)
    const namespace = yield* namespaceOf(engine, ambient, given.namespace, operation)
    return { namespace, id: yield* is.checked(() => taskIdFor(namespace, key)) }
  })

export const lookup = (
  engine: Engine,
  ambient: Frame | undefined,
  key: string,
  options: NamespaceOptions = {},
): Operation<Trajectory | undefined> =>
  whenChecked(taskNamed(engine, ambient, key, options, "lookup()"), ({ namespace, id }) =>
    readTrajectory(engine, namespace, key, id),
  )

/** Answers whether there was anything to forget. */
export const forget = (
  engine: Engine,
  ambient: Frame | undefined,
  key: string,
  options: NamespaceOptions = {},
): Operation<boolean> =>
  whenChecked(taskNamed(engine, ambient, key, options, "forget()"), ({ id }) => {
    const job = { namespace: namespaceIn(engine, ambient, options.namespace), job: printable(key) }
    return Effect.zipWith(engine.store.forget(id), dropPlan(engine.store.database, job), (a, b) => a || b)
  })

/** Inside a task or a session, a report that names no namespace uses the scope's namespace. */
export const scoped = <
  Query extends { readonly namespace?: string | undefined; readonly allNamespaces?: boolean | undefined },
>(
  engine: Engine,
  ambient: Frame | undefined,
  query: Query,
): Query =>
  query?.allNamespaces === true || query?.namespace !== undefined
    ? query
    : { ...query, namespace: namespaceIn(engine, ambient, undefined) }
