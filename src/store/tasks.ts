// Opening, committing and forgetting tasks. The SQL is in migrations/routines/tasks.sql.
import * as Effect from "effect/Effect"
import type { Probes } from "../values/spaces.ts"
import { batched } from "./batch.ts"
import type { Connection } from "./connection.ts"
import { attempt, type Op } from "./database.ts"
import type { Cell } from "./driver.ts"
import type { Marks } from "./marks.ts"
import { routine } from "./routine.ts"

/**
 * What the caller wants of a task's lease. `read` never takes it, `auto` takes it unless the whole recording is valid,
 * and `hold` always takes it. `refresh` takes it and drops the failed attempt.
 */
export type Intent = "read" | "auto" | "hold" | "refresh"

export interface Opening {
  readonly task: string
  readonly intent: Intent
  /** The run that would hold the lease. */
  readonly holder?: string
  /** The lease keeps this, so that the run can be listed if its process dies. */
  readonly name?: readonly [namespace: string, key: string, keyParts: string | undefined] | undefined
  /** The head of a recording that the caller has. If that is still the stored one, its steps are not sent. */
  readonly knownHead?: string | undefined
  /** The acts of the tasks around it, as `check` takes them. */
  readonly excused?: string | undefined
}

export interface StoredStep {
  readonly meta: string
  readonly args: string
  readonly value: string
}

export interface StoredTask {
  readonly lease: "none" | "held" | "busy"
  /** JSON that describes the recording, and changes whenever the recording does. Undefined if there is none. */
  readonly head: string | undefined
  /** The writes that outdate the recording's top-level steps. */
  readonly marks: Marks
  readonly steps: StoredStep[]
  /** What a failed attempt has left. Each of its writes has a row here whose `meta` is empty. */
  readonly attempt: StoredStep[]
}

export interface NewStep extends StoredStep {
  /** Readable JSON, where `value` is not. */
  readonly shown: string | undefined
  readonly tool: string
  readonly kind: string
  readonly ms: number
  readonly probes: string | undefined
  readonly entry: string | undefined
}

export interface NewRecording {
  readonly namespace: string
  readonly key: string
  readonly keyParts: string | undefined
  readonly version: string
  readonly replayable: boolean
  readonly probes: Probes | undefined
  readonly acts: string | undefined
  readonly ms: number
  readonly validUntil: number
  readonly ttl: number
  /** How far the engine's time is ahead of the database's. */
  readonly aheadMs: number
  readonly steps: readonly NewStep[]
}

export interface Commit {
  readonly task: string
  readonly holder: string
  /** The store may hold an attempt of this task, which the commit ends. */
  readonly hasAttempt: boolean
  /** Undefined if the stored recording stays. */
  readonly recording: NewRecording | undefined
}

const open = routine("_open", {
  tasks: "text[]",
  intents: "text[]",
  holders: "text[]",
  names: "list",
  knownHeads: "list",
  excused: "list",
  leaseMs: "float8",
})
const commit = routine("_commit", {
  runs: "json",
  metas: "list",
  args: "list",
  values: "list",
  shown: "list",
  probes: "list",
  tools: "text[]",
  kinds: "text[]",
  durations: "float8[]",
  entries: "text[]",
})
const release = routine("_release", { task: "text", holder: "text" })
const dropResumes = routine("_drop_resumes", { tasks: "text[]", slots: "text[]" })
const forget = routine("_forget", { task: "text" })

/** The first row is the status. Then each task has a row that begins with its lease, followed by rows of its steps. */
function openingsOf(cells: readonly Cell[], { readMarks }: Connection): StoredTask[] {
  const tasks: StoredTask[] = []
  for (let row = 4; row < cells.length; row += 4) {
    const [what, meta, args, value] = [cells[row], cells[row + 1], cells[row + 2], cells[row + 3]]
    if (what === "steps" || what === "attempt")
      tasks.at(-1)?.[what].push({ meta: meta ?? "", args: args ?? "", value: value ?? "" })
    else {
      const lease = what as StoredTask["lease"]
      tasks.push({ lease, head: meta ?? undefined, marks: readMarks(value), steps: [], attempt: [] })
    }
  }
  return tasks
}

const runOf = ({ task, holder, hasAttempt, recording }: Commit) => ({
  task,
  holder,
  has_attempt: hasAttempt,
  step_count: recording?.steps.length,
  namespace: recording?.namespace,
  task_key: recording?.key,
  key_parts: recording?.keyParts,
  version: recording?.version,
  replayable: recording?.replayable,
  probes: recording?.probes?.json,
  stamp: recording?.probes?.stamp,
  acts: recording?.acts,
  duration_ms: recording?.ms,
  valid_until: recording?.validUntil,
  ttl_ms: recording?.ttl,
  ahead_ms: recording?.aheadMs,
})

function commitAll(commits: readonly Commit[]) {
  const steps = commits.flatMap(({ recording }) => recording?.steps ?? [])
  return commit({
    runs: commits.map(runOf),
    metas: steps.map(({ meta }) => meta),
    args: steps.map(({ args }) => args),
    values: steps.map(({ value }) => value),
    shown: steps.map(({ shown }) => shown),
    probes: steps.map(({ probes }) => probes),
    tools: steps.map(({ tool }) => tool),
    kinds: steps.map(({ kind }) => kind),
    durations: steps.map(({ ms }) => ms),
    entries: steps.map(({ entry }) => entry),
  })
}

/** The weight in a batch of a request that brings a recording or stores one. */
const WITH_STEPS = 2

export function taskOperations(connection: Connection, leaseMs: number) {
  const openings = batched({
    send: (openings: Opening[]) =>
      connection.sendIfUp(
        open({
          tasks: openings.map(({ task }) => task),
          intents: openings.map(({ intent }) => intent),
          holders: openings.map(({ holder }) => holder),
          names: openings.map(({ name }) => JSON.stringify(name)),
          knownHeads: openings.map(({ knownHead }) => knownHead),
          excused: openings.map(({ excused }) => excused),
          leaseMs,
        }),
      ),
    read: (cells, sentAt) => openingsOf(connection.noteStatus(cells, sentAt), connection),
    lockOf: ({ task }) => task,
  })
  const commits = batched({
    send: (commits: Commit[]) => connection.sendIfUp(commitAll(commits)),
    read: (cells) => cells.map((answer) => answer !== null),
    lockOf: ({ task }) => task,
    sizeOf: ({ recording }) => recording?.steps.reduce((sum, { value }) => sum + value.length, 0) ?? 0,
  })

  return {
    open: (opening: Opening): Op<StoredTask> => openings(opening, opening.knownHead ? 1 : WITH_STEPS),

    /** Stores the recording and gives up the lease. It is false when the lease has passed to another run. */
    commit: (request: Commit): Op<boolean> => commits(request, request.recording ? WITH_STEPS : 1),

    release: (task: string, holder: string): Op<unknown> =>
      attempt(() => connection.sendIfUp(release({ task, holder }))),

    /** Takes one step out of each of these tasks' attempts. */
    dropResumes: (tasks: string[], slots: string[]): Op<unknown> => connection.send(dropResumes({ tasks, slots })),

    /** Whether there was anything to forget. */
    forget: (task: string): Op<boolean> => Effect.map(connection.send(forget({ task })), ([answer]) => answer === "ok"),
  }
}
