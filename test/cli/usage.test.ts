import { once } from "node:events"
import { readdirSync, readFileSync, writeFileSync } from "node:fs"
import { createServer } from "node:http"
import { dirname, join } from "node:path"
import { json } from "node:stream/consumers"
import { expect, onTestFinished, test } from "vitest"
import { project } from "../support/jobs.ts"
import { tempFolder } from "../support/stores.ts"
import { cli, reprise } from "./support.ts"

test("starting the command loads no package but commander", () => {
  const files = new Set([cli])
  const packages = new Set()
  for (const file of files)
    for (const [, name] of readFileSync(file, "utf8").matchAll(/^(?:import |(?:import .*|\}) from )"([^"]+)"/gm)) {
      if (name.startsWith(".")) files.add(join(dirname(file), name))
      else if (!name.startsWith("node:")) packages.add(name)
    }
  expect([...packages]).toEqual(["commander"])
})

test("every command's help has examples", async () => {
  const names = [...(await reprise(["--help"])).stdout.matchAll(/^ {2}(?!help)([a-z]+) {2}/gm)].map(([, name]) => name)
  expect(names).toEqual(expect.arrayContaining(["list", "export", "compress"]))
  for (const { stdout } of await Promise.all(names.map((name) => reprise([name, "--help"]))))
    expect(stdout).toContain("\nExamples:\n")
})

test.for([
  [["lsit"], "Did you mean list?"],
  [["list", "--stauts", "stale"], "Did you mean --status?"],
  [["list", "--status", "old"], "fresh, stale, expired"],
  [["list", "--limit", "1e9"], "from 1 to 10000"],
  [["list", "--database-url", ""], "It is empty"],
  [["invalidate", ""], "It is empty"],
  [["schedule", "0", "7", "README.md", "job.ts"], "goes first, in quotes"],
  [["schedule", "job.ts", "0 7 * * *"], "goes first, in quotes"],
  [["show"], "either a key or --run"],
  [["why"], "missing required argument 'key'"],
  [["--data-dir", "x", "compress"], "compress has no option '--data-dir'"],
  [[], "Usage:"],
])("%j is a mistake", async ([args, advice]) => {
  expect(await reprise(args)).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining(advice) })
})

test("a command that needs a store makes none", async () => {
  const cwd = tempFolder()
  const answers = await Promise.all(
    [
      ["list"],
      ["--data-dir", ".", "sql", "select 1"],
      ["export", "out.jsonl"],
      ["invalidate", "x"],
      ["migrate", "--check"],
      ["import", "missing.jsonl"],
    ].map((args) => reprise(args, { cwd })),
  )
  expect(answers.map(({ code }) => code)).toEqual([3, 3, 3, 3, 78, 2])
  expect(answers[0].stderr).toContain(`no store in ${join(cwd, ".reprise")}`)
  expect(readdirSync(cwd)).toEqual([])
})

test("a command looks for the store where a job would: in the project, or as an env file says", async () => {
  const path = project({ "package.json": "{}", "jobs/job.ts": "", "config/.env": "REPRISE_DATA_DIR=data" })
  const complaint = async (...args) => (await reprise(args, { cwd: path("jobs") })).stderr
  expect(await complaint("list")).toContain(`no store in ${path(".reprise")}.`)
  expect(await complaint("why", "key", "--env-file", "../config/.env")).toContain(`no store in ${path("config/data")}.`)
  expect(await complaint("--env-file", "../config/.env", "stats")).toContain(`no store in ${path("config/data")}.`)
})

test("an env file is read whole or refused, so that a command never falls back to another store", async () => {
  const path = project({ "package.json": "{}" })
  const complaint = async (name, bytes) => {
    writeFileSync(path(name), bytes)
    return (await reprise(["list", "--env-file", name], { cwd: path(".") })).stderr
  }
  const [utf16, stray, latin1] = await Promise.all([
    complaint("utf16.env", Buffer.from("\ufeffREPRISE_DATA_DIR=données\r\n", "utf16le")),
    complaint("stray.env", "[store]\nexport REPRISE_DATA_DIR=données\n"),
    complaint("latin1.env", Buffer.from("REPRISE_DATA_DIR=données\n", "latin1")),
  ])
  expect(utf16).toContain(`no store in ${path("données")}.`)
  expect(stray).toContain(`no store in ${path("données")}.`)
  expect(latin1).toMatch(/--env-file cannot be read: .*utf-8/)
})

test("compress is a filter that --expand undoes", async () => {
  const orders = [1, 2, 3].map((id) => ({ id, city: "São Paulo", paid: true }))
  const file = join(tempFolder(), "orders.json")
  writeFileSync(file, `\ufeff${JSON.stringify(orders, null, 2).replaceAll("\n", "\r\n")}`)
  const [packed, report, binary] = await Promise.all([
    reprise(["compress", file]),
    reprise(["compress", "--json"], { input: JSON.stringify(orders) }),
    reprise(["compress"], { input: Buffer.from([0xff, 0xfe, 0x41, 0]) }),
  ])
  expect(packed.stdout).toMatch(/^\[\(id city paid\)/)
  expect(packed.stderr).toMatch(/^\d+ tokens became \d+/)
  expect(JSON.parse(report.stdout)).toMatchObject({ text: packed.stdout, format: "json" })
  expect(binary).toMatchObject({ code: 2, stderr: expect.stringContaining("not UTF-8") })
  expect(JSON.parse((await reprise(["compress", "--expand"], { input: packed.stdout })).stdout)).toEqual(orders)
})

test("compress does not take a file after --nli for a model", async () => {
  const file = join(tempFolder(), "blank.txt")
  // Blank, so that no model is loaded.
  writeFileSync(file, " \n")
  expect(await reprise(["compress", "--nli", file], { input: "" })).toMatchObject({ code: 0, stdout: " \n" })
})

test("calibrate counts hits per threshold with a service's embedder", async () => {
  const keys = new Set()
  const server = createServer(async (request, response) => {
    keys.add(request.headers.authorization)
    const { input, pairs } = await json(request)
    if (pairs) return response.end(JSON.stringify({ scores: [0.9, 0.1] }))
    const data = input.map((text) => ({
      embedding: text.startsWith("how") ? [1, 0] : [0.9, 0.436],
    }))
    response.end(JSON.stringify({ data }))
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  onTestFinished(() => void server.close())
  const file = join(tempFolder(), "pairs.jsonl")
  const service = ["--model", "m", "--base-url", `http://127.0.0.1:${server.address().port}`, "--api-key-env", "KEY"]
  const calibrate = (...flags) =>
    reprise(["calibrate", file, ...service, "--thresholds", "0.8,0.95", "--json", ...flags], { env: { KEY: "k" } })

  writeFileSync(file, '{"a": "how do I reset my password", "b": "password reset steps", "same": true}\n')
  expect(JSON.parse((await calibrate()).stdout).rows).toMatchObject([
    { threshold: 0.8, hits: 1 },
    { threshold: 0.95, hits: 0 },
  ])
  expect([...keys]).toEqual(["Bearer k"])
  const scorer = `${service[3]}/score`
  expect(JSON.parse((await calibrate("--hhem", scorer)).stdout)).toMatchObject({ scorer, rows: [{ hits: 0 }, {}] })
  writeFileSync(file, "{", { flag: "a" })
  expect(await calibrate()).toMatchObject({ code: 2, stderr: expect.stringContaining("line 2") })
})
