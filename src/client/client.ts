// `createClient`. A client has the functions of an engine, and each of them sends requests to the server.

import type { InvalidateOptions, NamespaceOptions, Resolution, ToolOptions } from "../engine/index.ts"
import { partitioningOf } from "../engine/index.ts"
import { httpLimits } from "../http/limits.ts"
import type * as Inspect from "../inspect/index.ts"
import type { EngineOptions } from "../runtime/options.ts"
import type { Stats, StatsQuery } from "../savings/report.ts"
import { type DurationInput, toMillisOr } from "../values/duration.ts"
import { ErrorTexts } from "../values/error-texts.ts"
import { checkOptions } from "../values/options.ts"
import { toSpaces } from "../values/spaces.ts"
import { warnings } from "../values/warnings.ts"
import { Connection, ServerError } from "./connection.ts"
import { ambient, type ClientState, joinable } from "./frame.ts"
import { checkNamespace, refuseAudit } from "./options.ts"
import { type Session, type SessionOptions, type Task, type TaskOptions, withSession, withTask } from "./scopes.ts"
import { remoteTool } from "./tool.ts"
import { ToolList } from "./tool-list.ts"

export interface ClientOptions extends Pick<EngineOptions, "namespace" | "partition" | "version" | "onWarning"> {
  /** The default mode of calls, tasks and sessions. */
  readonly mode?: Exclude<EngineOptions["mode"], "audit">
  /** Default: `REPRISE_URL`. */
  readonly url?: string | URL | undefined
  /** Default: `REPRISE_TOKEN`. */
  readonly token?: string | undefined
  /** How long either side may be silent before the other gives it up. Default: 10 seconds. */
  readonly timeout?: DurationInput | undefined
  /** Sends the requests, in place of `node:http` and its global agent. */
  readonly fetch?: typeof fetch | undefined
}

export interface Client {
  /** Wraps a function so that its calls are recorded, replayed and invalidated. It runs in this process. */
  // oxlint-disable-next-line typescript/no-explicit-any -- for the parameters of a function in a JavaScript file
  readonly tool: <Args extends any[], Result>(
    options: NoInfer<ToolOptions<Args, Awaited<Result>>>,
    fn: (...args: Args) => Result,
  ) => (...args: Args) => Promise<Awaited<Result>>
  readonly withTask: <A>(key: string, body: (task: Task) => A, options?: TaskOptions) => Promise<Awaited<A>>
  readonly withSession: <A>(body: (session: Session) => A, options?: SessionOptions) => Promise<Awaited<A>>
  readonly invalidate: (spaces: string | readonly string[], options?: InvalidateOptions) => Promise<void>
  /** Drops the recording of a task. Resolves to false if there was none. */
  readonly forget: (key: string, options?: NamespaceOptions) => Promise<boolean>
  /** Settles a write in doubt. A `result` must be plain JSON. */
  readonly resolve: (receipt: string, resolution: Resolution) => Promise<void>
  readonly list: (options?: Inspect.ListOptions) => Promise<Inspect.Page<Inspect.TrajectorySummary>>
  readonly show: (key: string, options?: Inspect.ShowOptions) => Promise<Inspect.TrajectoryDetail | undefined>
  readonly why: (key: string, options?: NamespaceOptions) => Promise<Inspect.Why>
  readonly diff: (key: string, options?: Inspect.ShowOptions) => Promise<Inspect.Diff | undefined>
  readonly runs: (options?: Inspect.RunsOptions) => Promise<Inspect.Page<Inspect.Run>>
  readonly receipts: (options?: Inspect.ReceiptsOptions) => Promise<Inspect.Page<Inspect.Receipt>>
  readonly stats: (query?: StatsQuery) => Promise<Stats>
}

const known = new Set(["url", "token", "namespace", "partition", "version", "mode", "timeout", "fetch", "onWarning"])

function ifFound(error: unknown): undefined {
  if (error instanceof ServerError && error.name === "NotFound") return undefined
  throw error
}

/** It sends no request until it is used, and it never has to be closed. */
export function createClient(options: ClientOptions = {}): Client {
  checkOptions(options, "createClient", known)
  checkNamespace(options)
  refuseAudit(options)
  const { url = process.env.REPRISE_URL, token = process.env.REPRISE_TOKEN, namespace, mode } = options
  const timeoutMs = toMillisOr(options.timeout, "timeout", httpLimits.timeout.default)
  const connection = new Connection(url, token, timeoutMs, options.fetch)
  const client: ClientState = {
    connection,
    toolList: new ToolList(),
    settings: { namespace, mode, engineVersion: options.version, timeout: `${timeoutMs}ms`, encoding: "rich" },
    partitioning: partitioningOf(options.partition),
    warn: warnings(options.onWarning).warn,
    errorTexts: new ErrorTexts(),
    writes: 0,
  }

  const around = (asked: { namespace?: string | undefined } = {}) => {
    const frame = ambient.getStore()
    if (frame?.client !== client || (frame.isOver && asked.namespace !== undefined)) return undefined
    return joinable(frame, "A client's function")
  }
  const scoped = <Query extends NamespaceOptions & { allNamespaces?: boolean | undefined }>(query?: Query) => ({
    ...query,
    namespace: query?.namespace ?? (query?.allNamespaces ? undefined : (around()?.namespace ?? namespace)),
  })
  const changing = async <Answer>(path: string, body: object) => {
    client.writes++
    return connection.post<Answer>(path, body).finally(() => client.writes++)
  }

  return {
    tool: (options, fn) => remoteTool(client, options as never, fn as never) as never,
    withTask: (key, body, options) => withTask(client, key, body, options),
    withSession: (body, options) => withSession(client, body, options),
    invalidate: async (spaces, options) => {
      checkNamespace(options)
      const frame = around(options)
      const body = { ...scoped(options), spaces: toSpaces(spaces, "The argument of invalidate()"), within: frame?.id }
      // The step's report says so too, because the server may not know the step yet, or may get the report first.
      if (frame?.step) frame.step.hasInvalidated = true
      await changing("invalidations", body)
    },
    forget: async (key, options) => {
      checkNamespace(options)
      return (await changing<{ forgotten: boolean }>("forget", { ...scoped(options), key })).forgotten
    },
    resolve: async (receipt, resolution) => {
      await changing(`receipts/${encodeURIComponent(receipt)}/resolve`, resolution)
    },
    list: async (options) => connection.get("trajectories", scoped(options)),
    show: async (key, options) => connection.get<never>("trajectory", { ...scoped(options), key }).catch(ifFound),
    why: async (key, options) => connection.get("trajectory/why", { ...scoped(options), key }),
    diff: async (key, options) => connection.get<never>("trajectory/diff", { ...scoped(options), key }).catch(ifFound),
    runs: async (options) => connection.get("runs", scoped(options)),
    receipts: async (options) => connection.get("receipts", scoped(options)),
    stats: async (query) => connection.get("stats", scoped(query)),
  }
}
