// The endpoints that look into a store. The inspector uses no others.
import * as Effect from "effect/Effect"
import * as S from "effect/Schema"
import type { Engine } from "../../engine/index.ts"
import * as inspect from "../../inspect/index.ts"
import { stats } from "../../savings/report.ts"
import { namespaceFor } from "../access.ts"
import { Refusal } from "../problem.ts"
import { Count, maybe, namespace, Outcome, Texts } from "../protocol.ts"
import { type Input, type Route, route } from "../route.ts"
import * as Shape from "./shapes.ts"

const scope = { namespace, allNamespaces: maybe(S.Boolean, "Every namespace that the token reaches.") }
const paging = {
  ...scope,
  limit: maybe(S.Int, "Default: 50."),
  cursor: maybe(S.String, "The `next` of the page before."),
}
const ofTask = { key: S.String, namespace }
const maxBytes = maybe(S.Int, "About how much of each result is shown. Default: 4096.")
const key = maybe(S.String, "Only those of this task.")

const search = maybe(S.String, "Words that the key or its parts contain.")

/** A token that is limited to a namespace always asks for that one. A named namespace wins over `allNamespaces`. */
const get = <In extends Input, Out extends S.Top>(
  path: Route["path"],
  summary: string,
  input: In,
  output: Out,
  ask: (engine: Engine, query: In["Type"]) => Effect.Effect<Out["Type"] | undefined, unknown>,
  missing = "Nothing is recorded under this key in this namespace.",
) =>
  route("GET", path, {
    name: `get${path.slice(3).replace(/\/(.)/g, (_, first: string) => first.toUpperCase())}`,
    summary,
    input,
    output,
    handle: (query, { engine, grant }) => {
      const asked = query as { readonly namespace?: string }
      const answer = ask(engine, { ...asked, namespace: namespaceFor(grant, asked.namespace) })
      return Effect.flatMap(answer, (found) =>
        found ? Effect.succeed(found) : Effect.fail(new Refusal("NotFound", missing)),
      )
    },
  })

export const reading: Route[] = [
  get(
    "/v1/trajectories",
    "List recordings",
    S.Struct({
      search,
      status: S.optional(Shape.Summary.fields.status),
      ...paging,
    }),
    Shape.page(Shape.Summary),
    inspect.list,
  ),
  get("/v1/trajectory", "Read a recording", S.Struct({ ...ofTask, maxBytes }), Shape.Trajectory, (engine, query) =>
    inspect.show(engine, query.key, query),
  ),
  get(
    "/v1/trajectory/result",
    "Read one step's result, whole",
    S.Struct({
      ...ofTask,
      position: Count,
      recording: maybe(Count, "Answer only if this is still the task's recording."),
    }),
    S.Struct({ result: S.Unknown }),
    (engine, query) => inspect.result(engine, query.key, query),
    "The task has no such step, or it has been recorded again.",
  ),
  get(
    "/v1/trajectory/why",
    "Say which steps the next run would not replay, and why",
    S.Struct(ofTask),
    Shape.Why,
    (engine, query) => inspect.why(engine, query.key, query),
  ),
  get(
    "/v1/trajectory/diff",
    "Compare a recording with the one before it",
    S.Struct({ ...ofTask, maxBytes, maxDifferences: maybe(S.Int, "For each step. Default: 50.") }),
    Shape.Diff,
    (engine, query) => inspect.diff(engine, query.key, query),
  ),
  get(
    "/v1/runs",
    "List task runs",
    S.Struct({ key, search, outcome: S.optional(Outcome), ...paging }),
    Shape.page(Shape.Run),
    inspect.runs,
  ),
  get(
    "/v1/run",
    "Read a run that failed, with its error and its steps",
    S.Struct({ id: S.String, ...scope }),
    Shape.FailedRun,
    (engine, query) => inspect.failedRun(engine, query.id, query),
    "No run with this id has failed in this namespace. Retention may have removed it.",
  ),
  get(
    "/v1/receipts",
    "List `once` writes, such as those in doubt",
    S.Struct({
      key,
      state: S.optional(Shape.ReceiptState),
      resolved: maybe(S.Boolean, "Only those that a person has resolved."),
      maxBytes,
      ...paging,
    }),
    Shape.page(Shape.Receipt),
    inspect.receipts,
  ),
  get(
    "/v1/invalidations",
    "List invalidations",
    S.Struct({ search: maybe(S.String, "Words that its source or its key spaces contain."), ...paging }),
    Shape.page(Shape.Invalidation),
    inspect.invalidations,
  ),
  get(
    "/v1/mismatches",
    "List the stored results that proved wrong",
    S.Struct({ search: maybe(S.String, "Words in its tool, task key, arguments or key spaces."), ...paging }),
    Shape.page(Shape.Mismatch),
    inspect.mismatches,
  ),
  get(
    "/v1/plans",
    "List what has been learned of each job",
    S.Struct({
      job: maybe(S.String, "Only this job."),
      search: maybe(S.String, "Words that its name contains."),
      ...paging,
    }),
    Shape.page(Shape.Plan),
    inspect.plans,
  ),
  get(
    "/v1/stats",
    "Read hits, misses and savings",
    S.Struct({
      since: maybe(S.String, "A time, or a duration before now such as `7 days`."),
      until: S.optional(S.String),
      top: maybe(S.Int, "How many tools to list."),
      ...scope,
    }),
    Shape.Stats,
    stats,
  ),
  route("GET", "/v1/access", {
    name: "getAccess",
    summary: "Say what the token may do",
    input: S.Struct({}),
    output: S.Struct({ readOnly: S.Boolean, namespace: S.NullOr(S.String), namespaces: Texts }),
    handle: (_, { engine, grant: { namespace, isReadOnly } }) =>
      namespace === undefined
        ? Effect.map(inspect.namespaces(engine), (all) => ({
            readOnly: isReadOnly,
            namespace: null,
            namespaces: all.map(({ namespace }) => namespace),
          }))
        : Effect.succeed({ readOnly: isReadOnly, namespace, namespaces: [namespace] }),
  }),
]
