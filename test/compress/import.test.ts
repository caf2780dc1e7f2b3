import { expect, test } from "vitest"
import { runScript } from "../support/tools.ts"

test("the vocabulary loads on first use, not at import", async () => {
  const printed = await runScript(`
    import { Session } from "node:inspector"
    let loads = 0
    const session = new Session()
    session.connect()
    session.on("Debugger.scriptParsed", ({ params }) => (loads += params.url.endsWith("/bpeRanks/o200k_base.js")))
    session.post("Debugger.enable")
    const { compressText } = await import("reprise/compress")
    console.log(String(loads))
    await compressText("A parcel.")
    console.log(String(loads))`)
  expect(printed).toBe("0\n1")
})
