// These frameworks hide the user's function inside their own. Each run is a process, as after an edit and a restart.
import assert from "node:assert/strict"
import { execFileSync } from "node:child_process"
import { randomUUID } from "node:crypto"
import { rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { test } from "node:test"
import { databaseUrl } from "./support.mjs"

const frameworks = {
  "@langchain/core/tools": (body) => [`framework.tool(${body}, { name: "get", schema })`, "invoke({})"],
  "@openai/agents": (body) => [
    `framework.tool({ name: "get", description: "", parameters: schema, execute: ${body} })`,
    `invoke(new framework.RunContext(), "{}")`,
  ],
  "@mastra/core/tools": (body) => [
    `framework.createTool({ id: "get", description: "", inputSchema: schema, execute: ${body} })`,
    "execute({}, {})",
  ],
}

for (const [name, sourceFor] of Object.entries(frameworks))
  await test(`the default version follows the function's body: ${name}`, (context) => {
    const namespace = randomUUID()
    const file = join(import.meta.dirname, `${namespace}.mjs`)
    context.after(() => rmSync(file))
    const run = (word) => {
      const [tool, call] = sourceFor(`() => "${word} " + process.pid`)
      const program = `
        import * as framework from "${name}"
        import { createEngine } from "reprise"
        import { wrapTools } from "reprise/agents"
        import { z } from "zod"
        const schema = z.object({})
        const engine = createEngine(${JSON.stringify({ databaseUrl, namespace })})
        const [get] = wrapTools([${tool}], { get: { kind: "pure" } }, { partition: "shared", engine })
        console.log(await get.${call})
        await engine.close()`
      writeFileSync(file, program)
      const args = ["--import", "./quiet.mjs", file]
      return execFileSync(process.execPath, args, { cwd: import.meta.dirname, encoding: "utf8" })
    }
    assert.equal(run("old"), run("old"))
    assert.match(run("new"), /^new /)
  })
