// MCP tasks. A server may answer a call with a handle, do the work afterwards, and give the result to whoever asks.
import { randomUUID } from "node:crypto"
import { BoundedMap } from "../../values/bounded.ts"
import { SECOND } from "../../values/limits.ts"
import { messageOf } from "../../values/thrown.ts"
import { within } from "../within.ts"
import { type Call, envelopeOf, type Fields, isStateless, Refusal, refusal } from "./messages.ts"
import type { Upstream } from "./upstream.ts"

const RELATED_TASK = "io.modelcontextprotocol/related-task"
const SHORTEST_POLL_MS = 50
/** Characters of the results that wait for the client to fetch them. */
const KEPT_RESULTS = 16_000_000

/** The task that a result stands for, if it is a handle. The two revisions that have tasks put it in different places. */
export function taskIn(result: Fields): Fields | undefined {
  const task = (result.task ?? (result.resultType === "task" ? result : undefined)) as Fields | undefined
  return typeof task?.taskId === "string" ? task : undefined
}

export const hasEnded = (task: Fields | undefined): boolean =>
  ["completed", "failed", "cancelled"].includes(task?.status as string)

/** The server's tasks that the proxy is waiting for. */
export class FollowedTasks {
  private readonly upstream: Upstream
  private readonly followed = new Map<unknown, { wake: () => void; concluded: Promise<unknown> }>()

  constructor(upstream: Upstream) {
    this.upstream = upstream
  }

  /**
   * Resolves to the tool's own result. It asks the server itself, because the client may never do so.
   * `concluded` is the write that waits for this result.
   */
  async resultOf(call: Call, handle: Fields, concluded: Promise<unknown>): Promise<Fields> {
    const { taskId, pollInterval, pollIntervalMs } = handle
    const pause = Math.max(SHORTEST_POLL_MS, Number(pollIntervalMs ?? pollInterval) || SECOND)
    const ask = (method: string) => this.upstream.request(this.upstream.call(method, { ...envelopeOf(call), taskId }))
    const entry = { wake: () => {}, concluded: Promise.allSettled([concluded]) }
    this.followed.set(taskId, entry)
    void entry.concluded.then(() => this.followed.delete(taskId))
    try {
      for (;;) {
        const woken = new Promise<void>((resolve) => (entry.wake = resolve))
        const task = await ask("tasks/get")
        if (task.status === "cancelled") throw new Error("it was cancelled")
        if (hasEnded(task)) {
          const given = isStateless(call) ? (task.result as Fields | undefined) : await ask("tasks/result")
          if (!given) throw new Error("it failed")
          const { _meta: { [RELATED_TASK]: _, ...meta } = {}, ...result } = given
          return { ...result, _meta: meta, ...(task.status === "failed" && { isError: true }) }
        }
        await within(pause, woken)
      }
    } catch (error) {
      // The call has reached its tool. So the failure of a later request about it must not count as "nothing happened".
      throw refusal(`the server's task gave no result: ${messageOf(error)}`)
    }
  }

  /** Asks for this task now, and waits until its write has concluded. */
  async conclude(taskId: unknown): Promise<void> {
    const entry = this.followed.get(taskId)
    entry?.wake()
    await entry?.concluded
  }

  async concludeAll(): Promise<void> {
    await Promise.all([...this.followed.keys()].map((taskId) => this.conclude(taskId)))
  }
}

/** Tasks of the proxy's own. A client that asked for a task must get one, even when the answer is a receipt. */
export class FinishedTasks {
  private readonly tasks = new BoundedMap<string, { task: Fields; result: Fields }>(KEPT_RESULTS)

  handleFor(result: Fields): Fields {
    const [taskId, now] = [`reprise-${randomUUID()}`, new Date().toISOString()]
    const [first] = (result.content ?? []) as { text?: string }[]
    const outcome = result.isError ? { status: "failed", statusMessage: first?.text } : { status: "completed" }
    const task = { taskId, ...outcome, createdAt: now, lastUpdatedAt: now, ttl: null }
    this.tasks.set(taskId, { task, result }, JSON.stringify(result).length)
    return { task }
  }

  /** Undefined if the request is about a task of the server's. */
  answer({ method, params }: Call): Fields | undefined {
    const taskId = String(params?.taskId)
    const { task, result } = this.tasks.get(taskId) ?? {}
    if (!task || method === "tasks/get") return task
    if (method === "tasks/result") return { ...result, _meta: { ...result?._meta, [RELATED_TASK]: { taskId } } }
    throw new Refusal({ code: -32602, message: "The task has already ended." })
  }
}
