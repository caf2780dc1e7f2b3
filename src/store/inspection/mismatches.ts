// The query behind `reprise mismatches` and the inspector's page of them.
import { and, desc, sql } from "drizzle-orm"
import type { Database } from "../database.ts"
import type { Slice } from "../inspection-types.ts"
import { query } from "../orm.ts"
import { mismatches as m } from "../schema/mismatches.ts"
import { before, contains, equals, iso } from "./terms.ts"

const searched = sql`concat_ws(' ', ${m.tool}, ${m.taskKey}, ${m.args}, array_to_string(${m.reads}, ' '))`

export const listMismatches = (database: Database, slice: Slice, words: readonly string[]) =>
  query(database, (db) =>
    db
      .select({
        id: m.id,
        at: iso(m.foundAt),
        readAt: iso(m.readAt),
        namespace: m.namespace,
        tool: m.tool,
        args: m.args,
        key: m.taskKey,
        reads: sql<string>`to_json(${m.reads})::text`,
        differences: m.differences,
        foundBy: m.foundBy,
      })
      .from(m)
      .where(
        and(
          equals(m.namespace, slice.namespace),
          ...words.map((word) => contains(searched, word)),
          before(m.foundAt, m.id, slice.after),
        ),
      )
      .orderBy(desc(m.foundAt), desc(m.id))
      .limit(slice.limit),
  )
