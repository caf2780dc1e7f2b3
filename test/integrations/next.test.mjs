// The guide's chat route in a real Next.js app: under `next dev` across a hot reload, and under `next start`.
import assert from "node:assert/strict"
import { execFile, spawn } from "node:child_process"
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { join } from "node:path"
import { createInterface } from "node:readline"
import { test } from "node:test"
import { promisify } from "node:util"
import { createEngine } from "reprise"
import { newApp } from "./app.mjs"
import { databaseUrl, inTurn, sample, startProvider, until } from "./support.mjs"

const ROUTE = "app/api/chat/route.js"
const next = join(import.meta.dirname, "node_modules/next/dist/bin/next")

await test("Next.js", async (t) => {
  const [app, provider] = [newApp(t, ROUTE), await startProvider(t, inTurn("stock"))]
  app.write("guide.config.mjs", sample("next.config.mjs"))
  // Beyond the guide's line: where the packages are, and no look-up of advisories.
  const local = { turbopack: { root: import.meta.dirname }, agentRules: false, experimental: { agentUpgrade: false } }
  app.write(
    "next.config.mjs",
    `import guide from "./guide.config.mjs"\nexport default { ...guide, ...${JSON.stringify(local)} }`,
  )
  const env = {
    ...process.env,
    OPENAI_BASE_URL: provider.url,
    NODE_OPTIONS: `--import ${import.meta.resolve("./quiet.mjs")}`,
  }
  const dataDir = join(app.folder, ".reprise")
  const stores = {
    embedded: [{ dataDir }, { REPRISE_DATA_DIR: dataDir }],
    postgres: [{ databaseUrl }, { REPRISE_DATABASE_URL: databaseUrl }],
  }

  async function serve(command, storeEnv, use) {
    const args = [next, command, "--hostname", "127.0.0.1", "--port", "0"]
    const server = spawn(process.execPath, args, {
      cwd: app.folder,
      env: { ...env, ...storeEnv },
      stdio: ["ignore", "pipe", "inherit"],
    })
    const exited = once(server, "exit")
    try {
      const url = await new Promise((resolve, reject) => {
        createInterface(server.stdout).on(
          "line",
          (line) => /Local: +(\S+)/.test(line) && resolve(line.split(" ").at(-1)),
        )
        void exited.then(() => reject(new Error(`next ${command} ended early.`)))
      })
      await use(url)
    } finally {
      server.kill()
      await exited
    }
  }

  /** Sends one turn, and returns the route's edition. */
  async function chat(url, user, { answer, asked, ran }) {
    const messages = [{ id: randomUUID(), role: "user", parts: [{ type: "text", text: "How many of 7?" }] }]
    const response = await fetch(`${url}/api/chat`, {
      method: "POST",
      headers: { "x-user": user },
      body: JSON.stringify({ id: "c1", messages }),
    })
    const body = await response.text()
    const deltas = [...body.matchAll(/^data: (\{.*)$/gm)].flatMap(([, json]) => JSON.parse(json).delta ?? [])
    assert.deepEqual(deltas, answer.split(/(?<= )/), body.slice(0, 2000))
    assert.deepEqual([provider.take(), app.take()], [asked, ran])
    return response.headers.get("x-edition")
  }
  const live = { answer: "5 left", asked: 2, ran: "stock" }
  const replayed = { answer: "5 left", asked: 0, ran: "" }

  for (const [store, [, storeEnv]] of Object.entries(stores))
    await t.test(`replays across a hot reload (${store})`, () =>
      serve("dev", storeEnv, async (url) => {
        const user = randomUUID()
        await chat(url, user, live)
        await chat(url, user, replayed)
        app.write(
          ROUTE,
          sample(ROUTE).replace(
            "toUIMessageStreamResponse()",
            `toUIMessageStreamResponse({ headers: { "x-edition": "${user}" } })`,
          ),
        )
        await until(async () => (await chat(url, user, replayed)) === user)
        await chat(url, randomUUID(), live)
      }),
    )

  app.write(ROUTE, sample(ROUTE))
  await promisify(execFile)(process.execPath, [next, "build"], { cwd: app.folder, env })

  for (const [store, [options, storeEnv]] of Object.entries(stores))
    await t.test(
      `replays after a production build and a restart, until another process writes (${store})`,
      async () => {
        const user = randomUUID()
        app.write("stock.txt", "5 left")
        await serve("start", storeEnv, async (url) => {
          await chat(url, user, live)
          await chat(url, user, replayed)
        })
        await serve("start", storeEnv, async (url) => {
          await chat(url, user, replayed)
          app.write("stock.txt", "4 left")
          await using engine = createEngine(options)
          await engine.invalidate("stock/7")
          await chat(url, user, { answer: "4 left", asked: 1, ran: "stock" })
        })
      },
    )
})
