import { expect } from "vitest"
import { describePostgres } from "../support/stores.ts"
import { quickFirst } from "../support/tools.ts"
import { differential } from "./differential.ts"

describePostgres("random queries, writes and transactions", (store) => {
  quickFirst(1, [200, 600])(
    "%i get the answers of direct queries, and more are avoided than by invalidating whole tables",
    async (operations) => {
      const { stale, doubled, avoided, baseline } = await differential(store.options.databaseUrl, "short", operations)
      expect({ stale, doubled }).toEqual({ stale: [], doubled: 0 })
      expect(avoided).toBeGreaterThan(baseline)
    },
  )
})
