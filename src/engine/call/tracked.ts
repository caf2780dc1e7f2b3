// What a database client tells the steps around it: that a transaction begins, that a query is sent, and what it reads.

import type { Op } from "../../store/database.ts"
import { InvalidInput } from "../../values/errors.ts"
import { toSpaces } from "../../values/spaces.ts"
import { type Frame, stepsAround, taskOf } from "../state/frame.ts"
import { type Origin, Transaction } from "../state/transaction.ts"
import { freshStamp } from "./reuse.ts"
import { queriesOf } from "./second-hand.ts"

/** The writes that are running around it take part in it from the start. */
export function beginTransaction(origin: Origin, frame: Frame | undefined, around?: Transaction): Transaction {
  const steps = stepsAround(frame)
  const transaction = new Transaction(origin, steps, around)
  for (const step of steps) step.live?.enlistment?.join(transaction)
  return transaction
}

/** Bars every step that sees what the transaction sees, and is not around all of it. */
export function readInTransaction(frame: Frame | undefined, transaction: Transaction): void {
  for (const step of stepsAround(frame))
    if (step.definition.kind !== "write" && !transaction.beganIn(step)) step.live?.basis.sawTransaction()
}

/** A plan or an audit runs steps that the program would not have run, so their queries must be known to write nothing. */
export function mayOnlyRead(frame: Frame | undefined): boolean {
  if (frame?.session?.isGuess) return true
  if (frame?.mode !== "audit") return false
  return frame.step !== undefined || stepsAround(frame).some(({ definition }) => definition.kind !== "task")
}

/** The result of the step is then unusable, even if it catches the error. */
export function refusalOfQuery(frame: Frame | undefined): InvalidInput {
  frame?.step?.live?.basis.taint("write", "a query that may write was refused inside it")
  return new InvalidInput(
    "A query that may write",
    "cannot be sent by a read that a plan or an audit runs. Declare its functions `stable` if they only read, or make the tool a write.",
  )
}

/** To be awaited before the query is sent. `writes` is false for a `select`. */
export function noteQuery(
  frame: Frame | undefined,
  transaction: Transaction | undefined,
  writes: boolean,
): Promise<unknown> | undefined {
  if (transaction) readInTransaction(frame, transaction)
  const pending = stepsAround(frame)
    .map(({ live }) => live?.enlistment?.query(transaction, writes))
    .filter((each) => each !== undefined)
  return pending.length === 0 ? undefined : Promise.all(pending)
}

/** The act of the `once` write that a query belongs to. A callback that has outlived the write is no part of it. */
export const actIn = (frame: Frame | undefined): string | undefined =>
  frame?.act && stepsAround(frame).some(({ live }) => live?.receipt?.act === frame.act) ? frame.act : undefined

/** Data may just have changed. Only the store's watches know what did, so the tasks around the frame ask the store again. */
export function noteSqlWrite(frame: Frame | undefined): void {
  for (let task = taskOf(frame); task; task = task.settings.parent) task.trace.countSqlWrite()
}

/** The step whose result rests on a query. */
export interface Reader {
  readonly frame: Frame
  /** Under the stamp from before its tool started, unless a later one is given. */
  readonly read: (spaces: readonly string[], stamp?: number) => void
  /** The same for the key spaces of definitions, which the store has spelled. */
  readonly restOn: (definitions: Iterable<string>, stamp?: number) => void
  /** Its key spaces may not be outdated in another namespace. */
  readonly keepToNamespace: () => void
  /** `why` names what cannot be followed, and the fix. */
  readonly limitToTtl: (why: string) => void
  /** Valid for a query that has yet to be sent, outside any transaction. */
  readonly freshStamp: () => Op<number>
}

/** Call it for each query. Undefined where it does not matter what the query reads. */
export function readerIn(frame: Frame | undefined): Reader | undefined {
  const steps = stepsAround(frame)
  const [step] = steps
  if (!frame || !step?.live || step.definition.kind === "write") return undefined
  // In a task, a later run must still know whether the task's own write has changed what such a step read.
  if (!taskOf(frame) && !mayOnlyRead(frame) && steps.every(({ live }) => live?.basis.hasSeenTransaction))
    return undefined
  const { basis, stamp: own } = step.live
  const queries = queriesOf(step)
  queries.hasSent = true
  const read = (space: string, stamp: number) => {
    basis.read(space, stamp)
    queries.read(space, stamp)
  }
  return {
    frame,
    read: (spaces, stamp = own) => toSpaces(spaces, "reads").forEach((space) => read(space, stamp)),
    restOn: (definitions, stamp = own) => {
      for (const definition of definitions) read(definition, stamp)
    },
    keepToNamespace: () => void (queries.isForNamespace = true),
    limitToTtl: (why) => basis.limitToTtl((queries.unfollowed ??= why), !basis.hasSeenTransaction),
    freshStamp: () => freshStamp(frame),
  }
}
