// Where a call is made: the client, the group, and the scope or step around it.

import { AsyncLocalStorage } from "node:async_hooks"
import type { Definition, Mode, Partitioning } from "../engine/index.ts"
import type { Opening } from "../http/protocol.ts"
import type { ErrorTexts } from "../values/error-texts.ts"
import { ScopeClosed } from "../values/errors.ts"
import type { Connection, Unreachable } from "./connection.ts"
import type { LocalReplay } from "./local-replay.ts"
import { RequestGroup } from "./request-group.ts"
import type { ToolList } from "./tool-list.ts"
import type { Trace } from "./trace.ts"

/** What `createClient` has set up. */
export interface ClientState {
  readonly connection: Connection
  readonly toolList: ToolList
  /** Sent with the first request of every group. */
  readonly settings: Pick<Opening, "namespace" | "mode" | "engineVersion" | "timeout" | "encoding">
  /** For reads that have no `partition` of their own. */
  readonly partitioning: Partitioning | undefined
  /** Warns once for each topic. */
  readonly warn: (topic: string, message: string) => void
  readonly errorTexts: ErrorTexts
  /** Rises when a write of this client starts and when it ends. */
  writes: number
}

export interface RunningStep {
  readonly definition: Definition
  readonly idempotencyKey: string
  /** It started without a request, so the server may not know its id yet. */
  readonly isUnasked: boolean
  readonly reads: string[]
  readonly writes: string[]
  hasInvalidated?: true
  hasInnerCalls?: true
}

export interface Frame {
  readonly client: ClientState
  readonly group: RequestGroup
  readonly outer: Frame | undefined
  /** Its id on the server. Undefined if the server was not reached. */
  readonly id: string | undefined
  readonly mode: Mode | undefined
  readonly namespace: string | undefined
  /** The trace of the task around it. */
  readonly trace: Trace | undefined
  /** How many steps lie between it and that task. */
  readonly depth: number
  /** Set on a task's own frame, and not on those of the sessions and steps inside it. */
  readonly isTask?: boolean
  /** On the frame of a cached task: its recording, and the tools that the server knew when it checked that. */
  readonly local?: { readonly replay: LocalReplay; readonly tools: ReadonlySet<string> } | undefined
  /** On a step's own frame. */
  readonly step?: RunningStep
  isOver: boolean
}

/** All clients share it, so that a tool joins whichever scope calls it. */
export const ambient = new AsyncLocalStorage<Frame | undefined>()

export const scopeAround = (frame: Frame | undefined): Frame | undefined =>
  frame?.step ? scopeAround(frame.outer) : frame

/** The task whose steps the calls in this frame are. */
const taskAround = (frame: Frame | undefined): Frame | undefined =>
  frame?.trace && (frame.isTask ? frame : taskAround(frame.outer))

/**
 * The frame that a new call belongs to. A callback may outlive the step that made it, and then it belongs to whatever
 * still runs around that step. It throws if the nearest session or the task has ended.
 */
export function joinable(frame: Frame | undefined, operation: string): Frame | undefined {
  if (scopeAround(frame)?.isOver || taskAround(frame)?.isOver) throw new ScopeClosed(operation)
  let running = frame
  while (running?.isOver) running = running.outer
  return running
}

/** Whether the nearest scope is a task that has yet to end. Such a task is sure to send another request. */
export function isInOpenTask(frame: Frame | undefined): boolean {
  const scope = scopeAround(frame)
  return scope?.isTask === true && !scope.isOver
}

export const groupFor = (client: ClientState, around: Frame | undefined): RequestGroup =>
  around?.group ??
  new RequestGroup(client.connection, ({ reason }: Unreachable) =>
    client.warn("outage", `Reads run live and nothing is recorded, because the server is unavailable: ${reason}.`),
  )

/** The fields that say where a request belongs. It ends a local replay, so call it only just before sending. */
export function placement(client: ClientState, group: RequestGroup, around: Frame | undefined): Opening {
  if (around?.step) around.step.hasInnerCalls = true
  const taken = around?.local?.replay.finish()
  const { list } = client.toolList.current()
  const tools = group.tools === list ? undefined : list
  group.tools = list
  return around ? { within: around.id, taken, tools } : { tools, ...client.settings }
}
