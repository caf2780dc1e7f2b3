// A program in one file, with no node_modules beside it, as serverless platforms deploy it.
import assert from "node:assert/strict"
import { execFile } from "node:child_process"
import { randomUUID } from "node:crypto"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { test } from "node:test"
import { promisify } from "node:util"
import { build } from "esbuild"
import { databaseUrl, startProvider } from "./support.mjs"

async function bundle(t, contents, options) {
  const cwd = mkdtempSync(join(tmpdir(), "reprise-bundle-"))
  t.after(() => rmSync(cwd, { recursive: true }))
  const outfile = join(cwd, options.format === "esm" ? "main.mjs" : "main.cjs")
  const stdin = { contents, resolveDir: import.meta.dirname }
  await build({ stdin, outfile, bundle: true, platform: "node", logLevel: "silent", ...options })
  return async (env) => (await promisify(execFile)(process.execPath, [outfile], { cwd, env })).stdout.trim()
}

const program = `
  import { ChatOpenAI } from "@langchain/openai"
  import { close, withTask } from "reprise"
  import { wrapChatModel } from "reprise/agents"
  const model = wrapChatModel(new ChatOpenAI({ model: "small", apiKey: "none", configuration: { baseURL: process.env.URL } }))
  async function ask() {
    let streamed
    for await (const chunk of await model.stream("Hi")) streamed = streamed?.concat(chunk) ?? chunk
    return streamed.text + ", " + (await model.invoke("Hi")).text
  }
  withTask(process.env.KEY, ask).then(console.log, (error) => console.log(error.message)).then(close)`

for (const options of [{ format: "esm" }, { format: "cjs", minify: true }])
  await test(`wrapChatModel replays in a bundle, and the embedded store says why it cannot: ${options.format}`, async (t) => {
    const provider = await startProvider(t, () => ({ calls: [], text: "Good day" }))
    const run = await bundle(t, program, options)
    const env = { URL: provider.url, KEY: randomUUID() }
    for (const asked of [2, 0])
      assert.deepEqual(
        [await run({ ...env, REPRISE_DATABASE_URL: databaseUrl }), provider.take()],
        ["Good day, Good day", asked],
      )
    assert.match(await run(env), /^The embedded store cannot start from a bundle.*--external:reprise/)
  })
