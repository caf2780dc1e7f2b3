// The exit code and the HTTP status of each error. It imports only types, so that the command starts without the engine.
import type { RepriseError } from "./errors.ts"

/** 69, 75 and 78 are those of sysexits.h, which cron wrappers and service managers know. */
export const exitCodes = {
  failed: 1,
  usage: 2,
  notFound: 3,
  /** A write that a person must look into. Trying again does not help. */
  unsettled: 4,
  /** An audit has found a stored result that is wrong. */
  mismatch: 5,
  unavailable: 69,
  tryLater: 75,
  schema: 78,
} as const

export interface Status {
  readonly exit: number
  readonly http: number
}

const statuses: Readonly<Record<RepriseError["_tag"], Status>> = {
  DuplicateToolCall: { exit: exitCodes.failed, http: 409 },
  IdempotencyConflict: { exit: exitCodes.unsettled, http: 409 },
  InvalidInput: { exit: exitCodes.usage, http: 400 },
  LeaseLost: { exit: exitCodes.tryLater, http: 409 },
  NotRecorded: { exit: exitCodes.notFound, http: 404 },
  PartitionRequired: { exit: exitCodes.usage, http: 400 },
  ReceiptUnavailable: { exit: exitCodes.unsettled, http: 409 },
  SchemaMismatch: { exit: exitCodes.schema, http: 503 },
  ScopeClosed: { exit: exitCodes.failed, http: 410 },
  StoreUnavailable: { exit: exitCodes.unavailable, http: 503 },
  TaskBusy: { exit: exitCodes.tryLater, http: 409 },
  TaskReentered: { exit: exitCodes.failed, http: 409 },
  TooManyRepeats: { exit: exitCodes.failed, http: 429 },
  UnkeyableArgument: { exit: exitCodes.usage, http: 400 },
  WriteInDoubt: { exit: exitCodes.unsettled, http: 409 },
}

/** Anything that is not one of Reprise's errors is exit code 1 and status 500. */
export function statusOf(error: unknown): Status {
  const tag = error instanceof Error && "_tag" in error ? String(error._tag) : ""
  return Object.hasOwn(statuses, tag) ? statuses[tag as RepriseError["_tag"]] : { exit: exitCodes.failed, http: 500 }
}
