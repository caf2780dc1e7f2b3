// `reprise run`, in real processes.
import { existsSync, symlinkSync, writeFileSync } from "node:fs"
import { describe, expect, test } from "vitest"
import { freePort } from "../support/cluster.ts"
import { project, reprise } from "../support/jobs.ts"
import { describePostgres, newFolder, tempFolder } from "../support/stores.ts"
import { latch, quickFirst, slow } from "../support/tools.ts"

const IMPORT = `import { tool, withTask } from "reprise"\n`
const REQUIRE = `const { tool, withTask } = require("reprise")\n`
const MAIN = `const read = tool({ name: "read", kind: "read" }, () => 1)
const main = () => withTask("key", () => read())\n`
const EMAIL = (body) => `${IMPORT}const email = tool({ name: "email", kind: "write", once: () => 1 }, ${body})\n`

describePostgres("reprise run", (store) => {
  const start = (file, ...args) => reprise(["run", file, "-n", store.namespace, ...args], store.env)
  const run = (source, ...args) => start(project({ "job.ts": source })("job.ts"), ...args).exited

  test("a job that throws before any task is in the run log", async () => {
    expect((await run(`throw new Error("no config")`, "--date", "2027-01-03")).code).toBe(1)
    expect(
      await store.sql("select key_parts, error from reprise.runs where namespace = $1", [store.namespace]),
    ).toEqual([{ key_parts: ["job.ts", "2027-01-03"], error: "Error: no config" }])
  })

  test("the command's backfill tells its job so, and holds its writes back", async () => {
    const job = `${EMAIL(`() => console.log("sent")`)}export default (slot) => email().then(() => console.log(slot.backfill))`
    const args = [
      "schedule",
      "@daily",
      project({ "job.ts": job })("job.ts"),
      "-n",
      store.namespace,
      "--from",
      "2026-03-01",
    ]
    expect((await reprise([...args, "--no-writes"], store.env).exited).stdout).toMatch(/started\ntrue\n/)
    expect((await reprise(args, store.env).exited).stdout).toMatch(/started\nsent\ntrue\n/)
  })

  quickFirst(3, [
    ["a default function", { "job.ts": `${IMPORT}${MAIN}enum E { A }\nexport default async (): Promise<E> => main()` }],
    ["top-level await without a package.json", { "job.ts": `${IMPORT}${MAIN}const n: number = await main()` }],
    ["module.exports", { "job.js": `${REQUIRE}${MAIN}module.exports = main` }],
    ["top-level await in a CommonJS package", { "job.js": `${IMPORT}${MAIN}await main()`, "package.json": "{}" }],
    ["a call that nothing awaits", { "job.ts": `${IMPORT}${MAIN}main()`, "package.json": `{"type":"module"}` }],
    ["a require.main guard", { "job.cjs": `${REQUIRE}${MAIN}if (require.main === module) main()` }],
    ["an import.meta.main guard", { "job.ts": `${IMPORT}${MAIN}if (import.meta.main) await main()` }],
    [
      "imports beside __dirname",
      { "job.ts": `${IMPORT}${MAIN}require("fs").statSync(__dirname + "/job.ts")\nexport default main` },
    ],
    [
      "a default function that a guard also calls",
      { "job.mjs": `${IMPORT}${MAIN}export default main\nif (process.argv[1] === import.meta.filename) await main()` },
    ],
    [
      "a path alias, a BOM, a shebang and CRLF",
      {
        "job.ts": `\ufeff#!/usr/bin/env node\r\nimport { main } from "@/main"\r\nexport { main as default }\r\n`,
        "lib/main.ts": `${IMPORT}${MAIN}export { main }`,
        "tsconfig.json": `{ "compilerOptions": { "baseUrl": ".", "paths": { "@/*": ["lib/*"] } } }`,
      },
    ],
    [
      "an engine of its own, and a pool left open",
      {
        "job.mts": `import { createEngine } from "reprise"
          const { tool, withTask } = createEngine({ namespace: process.argv[2] })
          ${MAIN}setInterval(() => {}, 1000)\nexport default main`,
      },
    ],
  ])("takes %s", async (_, files) => {
    const { code, stdout, stderr } = await start(project(files)(Object.keys(files)[0]), "--", store.namespace).exited
    expect({ code, stderr }).toEqual({ code: 0, stderr: "" })
    expect(stdout).toMatch(/^job\.\w+ [\d-]{10} ok in \d+ ms; tasks: 1 miss; steps: 1 live, 0 reused; saved 0 ms\n$/)
    expect(await store.sql("select outcome from reprise._runs where namespace = $1", [store.namespace])).toEqual([
      { outcome: "miss" },
    ])
  })

  test("reads env files, later ones first, and replays on a second run", async () => {
    const path = project({
      "job.ts": `${IMPORT}${MAIN}import { currentSlot } from "reprise/schedule"
        import { execSync } from "node:child_process"
        console.error(process.env.A, process.env.B, process.env.C, currentSlot().date, execSync("node -p 1+1") + "")
        await main()`,
      ".env": `\ufeffA=file\r\n# note\r\n  \r\nexport DATABASE_URL="${store.options.databaseUrl}"\r\nB=file\r\nC=file\r\n`,
      ".env.local": "B='local one'",
    })
    const files = ["--env-file", path(".env"), "--env-file", path(".env.local")]
    const args = ["run", path("job.ts"), ...files, "-n", store.namespace, "--date", "2027-01-04", "--json"]
    expect((await reprise(args, { C: "set" }).exited).stderr.trim()).toBe("file local one set 2027-01-04 2")
    const again = JSON.parse((await reprise(args).exited).stdout)
    expect(again).toMatchObject({ ok: true, tasks: { hit: 1 }, liveSteps: 0, reusedSteps: 1 })
    expect(existsSync(path(".reprise"))).toBe(false)
  })

  quickFirst(2, [
    ["a throw", `export default () => { throw new Error("two\\nlines\\x1b[2J") }`, 1, "two\\nlines\\u001b[2J"],
    ["a rejection that nothing awaits", `Promise.reject(new Error("lost"))`, 1, "lost"],
    ["a syntax error", "const = 1", 1, "Expected identifier"],
    ["its own exit code", "process.exit(42)", 42, "exit code 42"],
    ["a promise that never settles", "export default () => new Promise(() => {})", 1, "never happen"],
    ["a default export that is no function", "export default { run() {} }", 2, "must be a function"],
    ["a function that nothing calls", "export async function main() {}", 2, "export default"],
  ])("%s fails, in one line", async (_, source, expected, text) => {
    const { code, stdout } = await run(source)
    expect(code).toBe(expected)
    expect(stdout).toMatch(/^job\.ts \S+ failed .*\n$/)
    expect(stdout).toContain(text)
  })

  test("a write in doubt is 4, also inside an AggregateError", async () => {
    const source = `${EMAIL(`() => { throw new Error("timeout") }`)}await email().catch(() => {})\nawait Promise.any([email()])`
    const { code, stderr } = await run(source)
    expect(code).toBe(4)
    expect(stderr).toContain("reprise resolve")
  })

  test("a task that runs elsewhere is 75", async () => {
    const [held, done] = [latch(), latch()]
    const holding = store.engine().withTask("key", (task) => task.step("hold", () => (held.open(), done.opened)))
    await held.opened
    const { code } = await run(`${IMPORT}await withTask("key", (task) => task.step("a", () => 1), { wait: "50 ms" })`)
    done.open()
    await holding
    expect(code).toBe(75)
  })

  test("a store that is down is 69, with the write not made and the password not shown", async () => {
    const url = `postgres://me:hunter2@127.0.0.1:${await freePort()}/none`
    const { code, stdout, stderr } = await run(
      `${EMAIL(`() => console.log("SENT")`)}await email()`,
      "--database-url",
      url,
    )
    expect(code).toBe(69)
    expect(stdout + stderr).not.toMatch(/SENT|hunter2/)
  })

  test("a timeout is 124", async () => {
    expect((await run("setInterval(() => {}, 1000)", "--timeout", "200ms")).code).toBe(124)
  })

  test("SIGTERM lets a write finish, and records no task", async () => {
    const path = project({
      "job.ts": `import { existsSync } from "node:fs"
        import { setTimeout as sleep } from "node:timers/promises"
        ${EMAIL(`async () => { console.log("sending"); while (!existsSync(process.argv[2])) await sleep(10) }`)}
        await withTask("key", async () => { await email(); await new Promise(() => process.stdin.resume()) })`,
    })
    const job = start(path("job.ts"), path("go"))
    await job.says("sending")
    job.child.kill("SIGTERM")
    await job.says("SIGTERM")
    writeFileSync(path("go"), "")
    expect((await job.exited).code).toBe(143)
    expect(await store.engine().lookup("key")).toBeUndefined()
    expect(await run(`${EMAIL(`() => { throw new Error("twice") }`)}await email()`)).toMatchObject({ code: 0 })
  })
})

describe("reprise run", () => {
  test.each([
    [["missing.ts"], "is not a file"],
    [["job.ts", "--timezone", "PST8"], "timezone is"],
    [["job.ts", "--date", "4 Jan"], "YYYY-MM-DD"],
    [["job.ts", "--mode", "fast"], "mode must be one of"],
  ])("%j is bad usage", async (args, text) => {
    const { code, stdout, stderr } = await reprise(["run", ...args], {}, project({ "job.ts": "console.log(1)" })())
      .exited
    expect({ code, stdout }).toEqual({ code: 2, stdout: "" })
    expect(stderr).toContain(text)
  })

  test.skipIf(process.env.REPRISE_TEST_STORE === "postgres")(
    "an unnamed store is the project's, from any working directory",
    slow,
    async () => {
      const path = project({
        "jobs/job.ts": `${EMAIL(`() => console.log("SENT")`)}await email()`,
        "package.json": "{}",
      })
      symlinkSync(newFolder(), path(".reprise"))
      expect((await reprise(["run", path("jobs/job.ts")], {}, tempFolder()).exited).stdout).toContain("SENT")
      expect((await reprise(["run", "jobs/job.ts"], {}, path()).exited).stdout).toMatch(/^job.* 0 live, 1 reused/)
    },
  )
})
