// Every error that Reprise raises. Each has a `_tag` (also its `name`), fields, and a message with the next step.
import * as Data from "effect/Data"
import { callLabel } from "./labels.ts"

export class InvalidInput extends Data.TaggedError("InvalidInput")<{ field: string; message: string }> {
  constructor(field: string, problem: string) {
    super({ field, message: `${field} ${problem}` })
  }
}

export class UnkeyableArgument extends Data.TaggedError("UnkeyableArgument")<{ path: string; message: string }> {
  constructor(path: string, problem: string) {
    super({
      path,
      message: `${path} ${problem}, so it cannot be part of a key. Pass plain data, or give the tool a \`key\` that picks what identifies the call.`,
    })
  }
}

export class PartitionRequired extends Data.TaggedError("PartitionRequired")<{ tool: string; message: string }> {
  constructor(tool: string, situation: string) {
    super({
      tool,
      message: `Tool "${tool}" ${situation}, so its answer may depend on more than its arguments. Set \`partition\` to whatever that is, such as a user id or a base URL, or to "shared" if there is nothing.`,
    })
  }
}

export class ScopeClosed extends Data.TaggedError("ScopeClosed")<{ operation: string; message: string }> {
  constructor(operation: string) {
    super({
      operation,
      message: `${operation} was called from a task or session that has ended. Await it in the body, or keep the scope open with waitUntil(). If a shared queue ran it, wrap the job in task.bind() or session.bind().`,
    })
  }
}

export class TaskBusy extends Data.TaggedError("TaskBusy")<{ key: string; waitedMs: number; message: string }> {
  constructor(key: string, waitedMs: number) {
    super({
      key,
      waitedMs,
      message: `"${key}" is still running elsewhere after ${Math.round(waitedMs)} ms. Try again later, or raise \`wait\`.`,
    })
  }
}

export class TaskReentered extends Data.TaggedError("TaskReentered")<{ key: string; message: string }> {
  constructor(key: string) {
    super({ key, message: `"${key}" was entered from inside itself and would wait forever. Use another key.` })
  }
}

export class LeaseLost extends Data.TaggedError("LeaseLost")<{ key: string; tool: string; message: string }> {
  constructor(key: string, tool: string) {
    super({
      key,
      tool,
      message: `This run no longer holds task "${key}", so its write "${tool}" was refused and did not run. Run the task again.`,
    })
  }
}

export class NotRecorded extends Data.TaggedError("NotRecorded")<{
  message: string
  /** In offline mode, the recorded step that is most like the call. */
  nearest?: { readonly tool: string; readonly args: unknown } | undefined
}> {}

/** An earlier call of the same tool with the same arguments. */
export interface Duplicate {
  readonly tool: string
  readonly args: readonly unknown[]
  readonly result: unknown
  /** When the earlier call ran. */
  readonly at: Date
}

export class DuplicateToolCall extends Data.TaggedError("DuplicateToolCall")<Duplicate & { message: string }> {
  constructor(duplicate: Duplicate) {
    super({
      ...duplicate,
      message: `"${duplicate.tool}" was already called with these arguments at ${duplicate.at.toISOString()}. Use the earlier result.`,
    })
  }
}

export class TooManyRepeats extends Data.TaggedError("TooManyRepeats")<{
  tool: string
  maxRepeats: number
  message: string
}> {
  constructor(tool: string, maxRepeats: number) {
    super({
      tool,
      maxRepeats,
      message: `"${tool}" was repeated with the same arguments more than maxRepeats (${maxRepeats}) times, which looks like a loop. Make another call, or list the tool in \`exclude\`.`,
    })
  }
}

type ReceiptFields = { tool: string; receipt: string; message: string }

/** Why a `once` write cannot be told from one that an earlier run made. */
export type Resemblance = "reworded" | "key added" | "other item" | "own change"

const RESEMBLANCES: Record<Resemblance, readonly [because: string, ...advice: string[]]> = {
  reworded: [
    "it may repeat an earlier run's write in other words",
    "To send it once whatever the wording, give the tool a key that leaves the wording out: `key: (to) => to`.",
    "To send it on every change, add `key: (...args) => args`.",
    "If the wording comes from a `task.step`, give that step `inputs`, so that a retry is handed the same text.",
  ],
  "key added": [
    "it may repeat a write that was made before the tool had its `key`",
    "The key cannot be applied to that write's stored arguments. If this is a new act, make it under a new task key.",
  ],
  "other item": [
    "it may hold a result that was made for an earlier run's write",
    "A `task.step` without `inputs` was reused, and yet this write is new. Give that step its item, as in `{ inputs: [name] }`.",
    "If the step is the same for every item, give it `{ inputs: [] }`.",
  ],
  "own change": [
    "it may follow from what an earlier run's write changed",
    "That write may have changed a table which this task has now had to read again.",
    "A write through a tracked client is recognised, and its task is then shown what it saw before that write.",
    "A read inside a transaction always runs again. Make it before the transaction, or inside the write.",
    "If this is a new act, `forget` the task and run it again. If every run should see new rows, give the read `ttl: 0`.",
  ],
}

export class IdempotencyConflict extends Data.TaggedError("IdempotencyConflict")<ReceiptFields> {
  /** For a write that resembles an earlier one, `calls` has the arguments of both calls as JSON. */
  constructor(
    tool: string,
    receipt: string,
    calls?: { readonly why: Resemblance; readonly earlier: string; readonly now: string },
  ) {
    const message = calls
      ? [
          `"${tool}" was refused, because ${RESEMBLANCES[calls.why][0]} (receipt ${receipt}).`,
          `  Earlier: ${callLabel(tool, calls.earlier)}`,
          `  Now:     ${callLabel(tool, calls.now)}`,
          ...RESEMBLANCES[calls.why].slice(1),
        ].join("\n")
      : `"${tool}" already ran under this \`once\` key with other arguments (receipt ${receipt}). Use a new key for a new act, or leave what may differ out of the tool's \`key\`.`
    super({ tool, receipt, message })
  }
}

export class WriteInDoubt extends Data.TaggedError("WriteInDoubt")<
  ReceiptFields & {
    /** The number of the try that is in doubt, which `resolve` takes. */
    try: number
  }
> {
  constructor(tool: string, receipt: string, latestTry = 1) {
    const command = `reprise resolve ${receipt} --try ${latestTry}`
    super({
      tool,
      receipt,
      try: latestTry,
      message: `An earlier try of "${tool}" may or may not have taken effect, so it was not run again. Check with the service whether it did, then run \`${command} --done\` or \`${command} --retry\`.`,
    })
  }
}

export class ReceiptUnavailable extends Data.TaggedError("ReceiptUnavailable")<ReceiptFields & { try: number }> {
  constructor(tool: string, receipt: string, latestTry = 1) {
    super({
      tool,
      receipt,
      try: latestTry,
      message: `"${tool}" already ran, but its result was not stored or no longer decodes. It was not run again. Supply one with \`reprise resolve ${receipt} --try ${latestTry} --correct --done --result JSON\`.`,
    })
  }
}

export class StoreUnavailable extends Data.TaggedError("StoreUnavailable")<{
  reason: string
  /** The SQLSTATE, or the driver's or the system's error code. */
  code: string | undefined
  /** True when a write did run, and only storing its outcome failed. The engine keeps trying. */
  writeRan: boolean
  message: string
}> {
  constructor(reason: string, code?: string, writeRan = false) {
    super({
      reason,
      code,
      writeRan,
      message: `The store is unavailable: ${reason}. ${writeRan ? "The write did run, and its outcome will be stored once the store is back." : "Check the database and its URL, then try again."}`,
    })
  }
}

export class SchemaMismatch extends Data.TaggedError("SchemaMismatch")<{
  found: number
  expected: number
  message: string
}> {
  constructor(found: number, expected: number) {
    const advice =
      found > expected
        ? "newer than this release understands. Upgrade Reprise."
        : "older than this release needs. Run `reprise migrate` as a role that may change the schema."
    super({ found, expected, message: `The store's schema is at version ${found}, not ${expected}: ${advice}` })
  }
}

const classes = {
  DuplicateToolCall,
  IdempotencyConflict,
  InvalidInput,
  LeaseLost,
  NotRecorded,
  PartitionRequired,
  ReceiptUnavailable,
  SchemaMismatch,
  ScopeClosed,
  StoreUnavailable,
  TaskBusy,
  TaskReentered,
  TooManyRepeats,
  UnkeyableArgument,
  WriteInDoubt,
}

export type RepriseError = InstanceType<(typeof classes)[keyof typeof classes]>

/** Goes by the tag, so it also knows the errors of a second copy of the package. */
export const isRepriseError = (error: unknown): error is RepriseError =>
  error instanceof Error && "_tag" in error && typeof error._tag === "string" && Object.hasOwn(classes, error._tag)
