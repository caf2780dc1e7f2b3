import { expect, test } from "vitest"
import { serverUrl } from "../support/stores.ts"
import { differential } from "./differential.ts"

test.skipIf(!serverUrl)(
  "no answer differs from a direct query's, and more reads are avoided than by table",
  async () => {
    const { stale, avoided, baseline } = await differential("short", 600)
    expect(stale).toEqual([])
    expect(avoided).toBeGreaterThan(baseline)
  },
)
