// One call. It is replayed from the recording that the client holds, or runs without asking, or the server is asked.
import { type Definition, ambient as localFrames } from "../engine/index.ts"
import type { BeginStep, StepAnswer } from "../http/protocol.ts"
import { DuplicateToolCall, InvalidInput } from "../values/errors.ts"
import { areWritesOff } from "../values/writes-off.ts"
import { Unreachable } from "./connection.ts"
import { type ClientState, type Frame, groupFor, placement } from "./frame.ts"
import { runLive } from "./live.ts"
import { Moment } from "./moment.ts"
import type { Progress } from "./trace.ts"
import { keepStamp } from "./unasked.ts"
import { fits, fromWire } from "./wire.ts"

export interface Call {
  readonly client: ClientState
  readonly around: Frame | undefined
  readonly definition: Definition
  readonly args: readonly unknown[]
  readonly request: BeginStep
  /** The tool's declaration, as JSON. A one-off has none. */
  readonly declared: string | undefined
  /** The engine's id for the call: a digest of namespace, tool, partition and arguments. */
  readonly id: string
  /** It is a read whose result may be reused, but only in its own scope. */
  readonly isScopedRead: boolean
  /** The arguments as JSON, with secrets masked. */
  readonly shownArgs: () => string
  readonly run: () => unknown
}

function served(
  progress: Progress,
  source: Progress["source"],
  { result, note }: Pick<StepAnswer, "result" | "note">,
): unknown {
  progress.source = source
  progress.note = note
  progress.text = result as string
  return fromWire(result)
}

/** Whether a library engine in this process is auditing the code that makes the call, or running it for a plan. */
function isInAudit(): boolean {
  const frame = localFrames.getStore()
  return frame?.mode === "audit" || frame?.session?.isGuess === true
}

async function askServer(call: Call, progress: Progress): Promise<unknown> {
  const { client, around, request, definition } = call
  // An audit runs no write and no one-off, but the server does not know of the audit.
  if (definition.kind !== "read" && definition.kind !== "pure" && isInAudit())
    throw new InvalidInput(`"${definition.name}"`, "is called over HTTP, where an audit cannot leave it out.")
  // The server would record the task without the write, and a later run could replay that whole.
  if (definition.kind === "write" && areWritesOff())
    throw new InvalidInput(
      `The write "${definition.name}"`,
      "cannot be left out over HTTP. Check `slot.backfill` in the job.",
    )
  if (!fits(JSON.stringify(request)))
    throw new InvalidInput(`The arguments of "${definition.name}"`, "are too large to send. Give the tool a `key`.")
  const group = groupFor(client, around)
  const sent = new Moment(client)
  const asked = group.send<StepAnswer>("steps", Object.assign(placement(client, group, around), request), !around)
  const answer = await asked.catch((error: unknown) => {
    if (error instanceof DuplicateToolCall)
      Object.assign(error, {
        args: JSON.parse(call.shownArgs()),
        result: fromWire(error.result),
        at: new Date(error.at),
      })
    const needsServer = definition.once !== false || (request.writes?.length ?? 0) > 0
    if (!(error instanceof Unreachable) || needsServer || (around ?? client.settings).mode === "offline") throw error
    return undefined
  })
  if (answer && answer.source !== "live") return served(progress, answer.source, answer)
  progress.reason = answer ? answer.reason : "the server is unavailable"
  keepStamp(group, answer?.stamp, sent)
  return runLive(call, group, answer ?? {}, progress)
}

/** Undefined if the server has to be asked. */
function runUnasked(call: Call, progress: Progress): Promise<unknown> | undefined {
  const { around, request } = call
  const unasked = around?.trace?.unasked
  // Every call is noted, even one inside a step, because the server could answer a later equal call from it.
  if (!unasked?.isNew(call.id) || !around?.isTask || !call.isScopedRead) return undefined
  const id = unasked.start(request, JSON.stringify(request).length)
  if (!id) return undefined
  progress.reason = unasked.reason
  return runLive(call, around.group, { id, isUnasked: true }, progress)
}

function answer(call: Call, progress: Progress): Promise<unknown> {
  const { around, definition, declared } = call
  const local = around?.local
  if (!local) return runUnasked(call, progress) ?? askServer(call, progress)
  // The server called the recording valid without knowing tools that were defined later, or the `ttl` of any one-off.
  if (call.request.repeated || !(declared ? local.tools.has(declared) : definition.ttl === undefined))
    return askServer(call, progress)
  return new Promise((resolve) =>
    local.replay.ask({
      call: call.id,
      version: definition.version,
      onHit: (row) => resolve(served(progress, "replay", row)),
      onMiss: () => resolve(askServer(call, progress)),
    }),
  )
}

export function perform(call: Call): Promise<unknown> {
  const { around, definition } = call
  if (!around?.trace) return answer(call, { source: "live" })
  const step = { tool: definition.name, args: call.shownArgs(), depth: around.depth }
  return around.trace.follow(step, (progress) => answer(call, progress))
}
