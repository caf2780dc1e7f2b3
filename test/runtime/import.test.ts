import { expect, test } from "vitest"
import { runScript } from "../support/tools.ts"

test("importing Reprise loads neither a driver nor effect/Schema", async () => {
  const printed = await runScript(`
    import { Session } from "node:inspector"
    const session = new Session()
    session.connect()
    session.on("Debugger.scriptParsed", ({ params: { url } }) => {
      const [found] = /effect\\/dist\\/(Effect|Schema)\\.js|node_modules\\/postgres\\/|pglite/.exec(url) ?? []
      if (found) console.log(found)
    })
    session.post("Debugger.enable")
    await import("reprise")`)
  expect(printed).toBe("effect/dist/Effect.js")
})
