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

export interface ClientState {
  readonly connection: Connection
  readonly toolList: ToolList
  /** What every group starts with. */
  readonly settings: Pick<Opening, "namespace" | "mode" | "engineVersion" | "timeout" | "encoding">
  /** For reads that have no `partition` of their own. */
  readonly partitioning: Partitioning | undefined
  /** Says each thing once. */
  readonly warn: (topic: string, message: string) => void
  readonly errorTexts: ErrorTexts
  /** Rises when a write of this client starts and when it ends. */
  writes: number
}

export interface RunningStep {
  readonly definition: Definition
  readonly idempotencyKey: string
  readonly reads: string[]
  readonly writes: string[]
}

export interface Frame {
  readonly client: ClientState
  readonly group: RequestGroup
  readonly outer: Frame | undefined
  /** Undefined if the server was not reached. */
  readonly id: string | undefined
  readonly mode: Mode | undefined
  readonly namespace: string | undefined
  /** The trace of the task around it, and how many steps lie between. */
  readonly trace: Trace | undefined
  readonly depth: number
  /** On a task's own frame: its recording, and the tools that the server judged it by. */
  readonly local?: { readonly replay: LocalReplay; readonly tools: ReadonlySet<string> } | undefined
  /** On a step's own frame. */
  readonly step?: RunningStep
  isOver: boolean
}

/** One for all clients, so that a tool joins whichever scope calls it. */
export const ambient = new AsyncLocalStorage<Frame | undefined>()

/** A callback may outlive the step that made it, and then belongs to whatever still runs around that step. */
export function joinable(frame: Frame | undefined, operation: string): Frame | undefined {
  for (let outer = frame; outer; outer = outer.outer)
    if (!outer.step) {
      if (outer.isOver) throw new ScopeClosed(operation)
      break
    }
  let running = frame
  while (running?.isOver) running = running.outer
  return running
}

export const groupFor = (client: ClientState, around: Frame | undefined): RequestGroup =>
  around?.group ??
  new RequestGroup(client.connection, ({ reason }: Unreachable) =>
    client.warn("outage", `Reads run live and nothing is recorded, because the server is unavailable: ${reason}.`),
  )

/** The fields that say where a request belongs. Call it just before sending. */
export function placement(client: ClientState, group: RequestGroup, around: Frame | undefined): Opening {
  const taken = around?.local?.replay.handBack()
  const { list } = client.toolList.current()
  const tools = group.tools === list ? undefined : list
  group.tools = list
  return around ? { within: around.id, taken, tools } : { tools, ...client.settings }
}
