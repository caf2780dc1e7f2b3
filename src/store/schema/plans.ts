// What has been learned of each job: migrations/routines/plans.sql reads and writes it.
import { index, jsonb, primaryKey, text } from "drizzle-orm/pg-core"
import { id, reprise, time } from "./core.ts"

export const plans = reprise.table(
  "_plans",
  {
    namespace: id("namespace").notNull(),
    job: id("job").notNull(),
    /** New at each change, so that two engines never overwrite what the other has learned. */
    revision: id("revision").notNull(),
    /** As src/plans/plan.ts writes it. */
    plan: text("plan").notNull(),
    /** The same in words, for the view. */
    lines: jsonb("lines").notNull(),
    updatedAt: time("updated_at").notNull(),
  },
  (t) => [primaryKey({ name: "_plans_pkey", columns: [t.namespace, t.job] }), index("_plans_age").on(t.updatedAt)],
)
