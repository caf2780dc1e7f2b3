// Each sample of docs/agents.md, twice, in a new process each time.
import assert from "node:assert/strict"
import { execFile } from "node:child_process"
import { test } from "node:test"
import { promisify } from "node:util"
import { newApp } from "./app.mjs"
import { databaseUrl, inTurn, startProvider } from "./support.mjs"

const samples = {
  "langchain.mjs": { calls: ["stock"], answer: /^5 left/, ran: "stock", asked: [2, 0] },
  "openai-agents.mjs": { calls: ["stock", "stock"], answer: /^You already.*\n5 left/, ran: "stock", asked: [3, 3] },
  "effect.mjs": { calls: ["stock"], answer: /^5 left/, ran: "stock", asked: [1, 0] },
}

for (const [file, { calls, answer, ran, asked }] of Object.entries(samples))
  await test(file, async (t) => {
    const [app, provider] = [newApp(t, file), await startProvider(t, inTurn(...calls))]
    // The samples share their tools' names and versions.
    app.write("user.mjs", `import { user } from "./shop.mjs"; user.id = "${app.folder}"`)
    const env = {
      ...process.env,
      REPRISE_DATABASE_URL: databaseUrl,
      OPENAI_BASE_URL: provider.url,
      OPENAI_API_KEY: "none",
    }
    for (const [run, tools] of [ran, ""].entries()) {
      const args = ["--import", "../quiet.mjs", "--import", "./user.mjs", file]
      const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: app.folder, env })
      assert.match(stdout, answer)
      assert.deepEqual([app.take(), provider.take()], [tools, asked[run]])
    }
  })
