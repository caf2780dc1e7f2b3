// The per-call cache, and the check of a result's reads. The SQL is in migrations/routines/cache.sql.
import * as Effect from "effect/Effect"
import type { Probes } from "../values/spaces.ts"
import { batched } from "./batch.ts"
import type { Connection } from "./connection.ts"
import type { Op } from "./database.ts"
import type { Cell } from "./driver.ts"
import type { Marks } from "./marks.ts"
import { routine } from "./routine.ts"

export interface StoredEntry {
  readonly meta: string
  readonly value: string
  /** The writes that outdate it. */
  readonly marks: Marks
}

export interface NewEntry {
  readonly key: string
  readonly namespace: string
  readonly readAt: number
  readonly dropAt: number
  readonly meta: string
  readonly value: string
  readonly probes: Probes | undefined
}

interface Check {
  readonly namespace: string
  readonly probes: Probes | undefined
  readonly excused: string | undefined
}

const lookupOne = routine("_lookup_one", { key: "text" })
const lookupMany = routine("_lookup", { keys: "list" })
const lookupOffline = routine("_lookup_offline", { key: "text", prefix: "text" })
const check = routine("_check", { namespaces: "text[]", stamps: "bigint[]", probes: "list", excused: "list" })
const settle = routine("_settle", {})
const publish = routine("_publish", {
  keys: "text[]",
  namespaces: "text[]",
  stamps: "bigint[]",
  readAt: "float8[]",
  dropAt: "float8[]",
  metas: "list",
  values: "list",
  probes: "list",
})

/** Each row is a status, and an entry's meta, value and marks. */
function entriesOf(cells: readonly Cell[], { readMarks }: Connection): Array<StoredEntry | undefined> {
  const entries: Array<StoredEntry | undefined> = []
  for (let row = 0; row < cells.length; row += 4) {
    const meta = cells[row + 1]
    entries.push(meta ? { meta, value: cells[row + 2] ?? "", marks: readMarks(cells[row + 3]) } : undefined)
  }
  return entries
}

export function cacheOperations(connection: Connection) {
  const lookups = batched({
    send: (keys: string[]) => connection.sendIfUp(keys.length > 1 ? lookupMany({ keys }) : lookupOne({ key: keys[0] })),
    read: (cells, sentAt) => entriesOf(connection.noteStatus(cells, sentAt), connection),
  })
  const checks = batched({
    send: (checks: Check[]) =>
      connection.sendIfUp(
        check({
          namespaces: checks.map(({ namespace }) => namespace),
          stamps: checks.map(({ probes }) => probes?.stamp),
          probes: checks.map(({ probes }) => probes?.json),
          excused: checks.map(({ excused }) => excused),
        }),
      ),
    read: (cells, sentAt) => connection.noteStatus(cells, sentAt).slice(1).map(connection.readMarks),
    sizeOf: ({ probes }) => probes?.json.length ?? 0,
  })
  const publications = batched({
    send: (entries: NewEntry[]) =>
      connection.sendIfUp(
        publish({
          keys: entries.map(({ key }) => key),
          namespaces: entries.map(({ namespace }) => namespace),
          stamps: entries.map(({ probes }) => probes?.stamp),
          readAt: entries.map(({ readAt }) => readAt),
          dropAt: entries.map(({ dropAt }) => dropAt),
          metas: entries.map(({ meta }) => meta),
          values: entries.map(({ value }) => value),
          probes: entries.map(({ probes }) => probes?.json),
        }),
      ),
    read: (): void[] => [],
    sizeOf: ({ value }) => value.length,
  })
  const settlements = batched<void, Cell>({ send: () => connection.sendIfUp(settle({})), read: connection.noteStatus })

  return {
    lookup: (key: string): Op<StoredEntry | undefined> => lookups(key),

    /** The entry under `key`, or else the newest whose key begins with `prefix`, whatever has been written since. */
    lookUpOffline: (key: string, prefix: string | undefined): Op<StoredEntry | undefined> =>
      Effect.map(connection.send(lookupOffline({ key, prefix })), (cells) => entriesOf(cells, connection)[0]),

    publish: (entry: NewEntry): Op<void> => publications(entry),

    /** The writes that outdate these reads. `excused` is a JSON object whose keys are the acts that do not count. */
    check: (namespace: string, probes: Probes | undefined, excused?: string): Op<Marks> =>
      checks({ namespace, probes, excused }),

    /** Until open marks are settled, they outdate even the reads that come after them. It is free when none was seen. */
    settle: (): Effect.Effect<void> => (connection.hasUnsettledMarks ? Effect.ignore(settlements()) : Effect.void),
  }
}
