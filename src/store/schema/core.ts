// The private tables. `npm run generate` turns a change here into a migration. Users read the views in
// migrations/routines/views.sql; the engine changes state through the functions beside them.
import { sql } from "drizzle-orm"
import {
  bigint,
  boolean,
  customType,
  doublePrecision,
  index,
  integer,
  pgSchema,
  primaryKey,
  text,
  timestamp,
} from "drizzle-orm/pg-core"

export const reprise = pgSchema("reprise")

/** Compared byte by byte: faster, and independent of the server's locale. */
export const id = customType<{ data: string }>({ dataType: () => `text collate "C"` })
export const time = (name: string) => timestamp(name, { withTimezone: true })
export const count = (name: string) => bigint(name, { mode: "number" })

/** What a hit looks up in `_marks_key`, as `reprise._mark_keys` derives it from the probes. Null only costs a longer look. */
const markKeys = () => text("mark_keys").array()

export const recordingIds = reprise.sequence("_recording_ids")

/** One row per task key: its current recording, and the one before for comparison. */
export const trajectories = reprise.table(
  "_trajectories",
  {
    task: id("task").primaryKey(),
    namespace: id("namespace").notNull(),
    taskKey: text("task_key").notNull(),
    recording: count("recording").notNull(),
    previous: count("previous"),
    /** The run that committed it, so that sending a commit twice is harmless. */
    run: id("run").notNull(),
    version: text("version").notNull(),
    stepCount: integer("step_count").notNull(),
    /** False if some step has to run live even while it is fresh. */
    replayable: boolean("replayable").notNull(),
    probes: text("probes"),
    stamp: count("stamp"),
    /** A JSON object whose keys are the task's own `once` writes, which do not outdate it. */
    acts: text("acts"),
    durationMs: doublePrecision("duration_ms").notNull(),
    hits: count("hits").notNull().default(0),
    recordedAt: time("recorded_at").notNull(),
    /** When its first step expires. */
    validUntil: time("valid_until").notNull(),
    expiresAt: time("expires_at").notNull(),
    /** The parts that `taskKeyFor` was given, as a masked JSON array. */
    keyParts: text("key_parts"),
    markKeys: markKeys(),
  },
  (t) => [index("_trajectories_expiry").on(t.expiresAt), index("_trajectories_recent").on(t.namespace, t.recordedAt)],
)

/** Stored as text, because jsonb rejects U+0000 and reorders keys. */
const stepText = () => ({ meta: text("meta").notNull(), args: text("args").notNull(), value: text("value").notNull() })

export const steps = reprise.table(
  "_steps",
  {
    recording: count("recording").notNull(),
    position: integer("position").notNull(),
    ...stepText(),
    /** Readable JSON, where `value` is not. */
    shown: text("shown"),
    tool: text("tool").notNull(),
    kind: text("kind").notNull(),
    durationMs: doublePrecision("duration_ms").notNull(),
    probes: text("probes"),
    /** The key of its call in the per-call cache, if it is shared. `forget` drops that entry too. */
    entry: id("entry"),
  },
  (t) => [primaryKey({ name: "_steps_pkey", columns: [t.recording, t.position] })],
)

/** The attempts. These are the steps that led to a `once` write, kept until its task commits, and a `!receipt` row for each write. */
export const resumes = reprise.table(
  "_resumes",
  { task: id("task").notNull(), slot: id("slot").notNull(), ...stepText(), savedAt: time("saved_at").notNull() },
  (t) => [primaryKey({ name: "_resumes_pkey", columns: [t.task, t.slot] })],
)

/** The per-call cache. */
export const entries = reprise.table(
  "_entries",
  {
    key: id("key").primaryKey(),
    namespace: id("namespace").notNull(),
    stamp: count("stamp"),
    readAt: time("read_at").notNull(),
    dropAt: time("drop_at").notNull(),
    meta: text("meta").notNull(),
    value: text("value").notNull(),
    probes: text("probes"),
    markKeys: markKeys(),
  },
  (t) => [index("_entries_drop").on(t.dropAt)],
)

export const transactionId = customType<{ data: string }>({ dataType: () => "xid8" })

export const invalidations = reprise.table(
  "_invalidations",
  {
    id: id("id").primaryKey(),
    /** Empty for every namespace. */
    namespace: id("namespace").notNull(),
    spaces: text("spaces").array().notNull(),
    source: text("source").notNull(),
    /** Its write is still in flight. */
    open: boolean("open").notNull(),
    at: time("at").notNull(),
    /** It was made in SQL, by a watch or by `reprise.invalidate`. Only the latest of each such source are kept. */
    outside: boolean("outside").notNull().default(false),
  },
  (t) => [index("_invalidations_outside").on(t.source, t.at).where(sql`outside`), index("_invalidations_at").on(t.at)],
)

export const marks = reprise.table(
  "_marks",
  {
    namespace: id("namespace").notNull(),
    tag: id("tag").notNull(),
    seq: count("seq").notNull(),
    invalidation: id("invalidation").notNull(),
    /** The `once` write that left it. */
    act: id("act"),
    source: text("source").notNull().default("a write"),
    /** The key space that was written. Null in a mark from schema 1. */
    space: text("space"),
    at: time("at").notNull().defaultNow(),
  },
  (t) => [
    primaryKey({ name: "_marks_pkey", columns: [t.namespace, t.tag, t.seq, t.invalidation] }),
    index("_marks_clock").on(t.seq, t.invalidation),
    index("_marks_key").on(sql`(namespace || tag)`, t.seq),
  ],
)

/** Held by a live run of a task (keyed by the task) and by a write in flight (keyed by its holder). */
export const leases = reprise.table("_leases", {
  key: id("key").primaryKey(),
  holder: id("holder").notNull(),
  until: time("until").notNull(),
  /** A run's lease names its task, so that the run can be listed if its process dies. */
  namespace: id("namespace"),
  taskKey: text("task_key"),
  keyParts: text("key_parts"),
  startedAt: time("started_at"),
})

export const receipts = reprise.table(
  "_receipts",
  {
    id: id("id").primaryKey(),
    namespace: id("namespace").notNull(),
    tool: text("tool").notNull(),
    once: text("once", { enum: ["session", "task", "key"] }).notNull(),
    /** The digest that says whether another call is identical. */
    call: id("call").notNull(),
    args: text("args").notNull(),
    spaces: text("spaces").array().notNull(),
    task: id("task"),
    taskKey: text("task_key"),
    /** Every task that keeps an attempt for this write: `task`, those around it, and those of earlier tries. */
    tasks: text("tasks").array().notNull().default(sql`'{}'`),
    /** An earlier try was in doubt. That stays true even if a later try is known to have done nothing. */
    wasInDoubt: boolean("was_in_doubt").notNull().default(false),
    /** The idempotency key. */
    act: id("act").notNull(),
    /** `running` without a live lease is in doubt too. `retry`: known not to have taken effect. */
    state: text("state", { enum: ["running", "done", "doubt", "retry"] }).notNull(),
    holder: id("holder").notNull(),
    value: text("value"),
    shown: text("shown"),
    claimedAt: time("claimed_at").notNull(),
    settledAt: time("settled_at"),
    expiresAt: time("expires_at").notNull(),
    /** The number of its latest try, which a resolution has to name. */
    tries: integer("tries").notNull().default(1),
    /** When a person said how that try ended. */
    resolvedAt: time("resolved_at"),
    /** A person has resolved an earlier try, so an answer that names no try may be meant for that one. */
    wasResolved: boolean("was_resolved").notNull().default(false),
    /** What that try threw, and its business key as JSON. Both are masked. */
    error: text("error"),
    businessKey: text("business_key"),
    /** What it cost in money and model tokens, as JSON. */
    spend: text("spend"),
    /** Whether its tool had a `key`. Null if schema 1 stored it. */
    isKeyed: boolean("is_keyed"),
  },
  (t) => [index("_receipts_task").on(t.task).where(sql`task is not null`), index("_receipts_expiry").on(t.expiresAt)],
)
