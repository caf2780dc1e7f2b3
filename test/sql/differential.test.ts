import { expect, test } from "vitest"
import { describePostgres } from "../support/stores.ts"
import { differential } from "./differential.ts"

describePostgres("random queries, writes and transactions", (store) => {
  test("get the answers of direct queries, and more are avoided than by invalidating whole tables", async () => {
    const { stale, doubled, avoided, baseline } = await differential(store.options.databaseUrl, "short", 600)
    expect({ stale, doubled }).toEqual({ stale: [], doubled: 0 })
    expect(avoided).toBeGreaterThan(baseline)
  })
})
