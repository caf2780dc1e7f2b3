import { expect, onTestFinished } from "vitest"
import { describePostgres, newMigratedDatabase } from "../support/stores.ts"
import { quickFirst } from "../support/tools.ts"
import { differential } from "./differential.ts"

describePostgres("random queries, writes and transactions", () => {
  quickFirst(1, [200, 600])(
    "%i get the answers of direct queries, and more are avoided than by invalidating whole tables",
    async (operations) => {
      const { url, drop } = await newMigratedDatabase()
      onTestFinished(drop)
      const { stale, doubled, avoided, baseline } = await differential(url, "short", operations)
      expect({ stale, doubled }).toEqual({ stale: [], doubled: 0 })
      expect(avoided).toBeGreaterThan(baseline)
    },
  )
})
