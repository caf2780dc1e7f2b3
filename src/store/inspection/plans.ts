// The query behind `reprise plan` and the inspector's page of plans.
import { and, desc, sql } from "drizzle-orm"
import type { Database } from "../database.ts"
import type { Slice } from "../inspection-types.ts"
import { query } from "../orm.ts"
import { plans as p } from "../schema/plans.ts"
import { before, contains, equals, iso } from "./terms.ts"

export const listPlans = (database: Database, slice: Slice, job: string | undefined, words: readonly string[]) =>
  query(database, (db) =>
    db
      .select({
        id: p.revision,
        at: iso(p.updatedAt),
        namespace: p.namespace,
        job: p.job,
        lines: sql<string>`${p.lines}::text`,
      })
      .from(p)
      .where(
        and(
          equals(p.namespace, slice.namespace),
          equals(p.job, job),
          ...words.map((word) => contains(sql`${p.job} collate "default"`, word)),
          before(p.updatedAt, p.revision, slice.after),
        ),
      )
      .orderBy(desc(p.updatedAt), desc(p.revision))
      .limit(slice.limit),
  )
