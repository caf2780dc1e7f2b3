// What each release stored must open, whole, in this one.

import { execFileSync } from "node:child_process"
import { hash } from "node:crypto"
import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { brotliDecompressSync } from "node:zlib"
import postgres from "postgres"
import { createEngine } from "reprise"
import { describe, expect, onTestFinished, test } from "vitest"
import { migrationScript, schemaVersion } from "../../src/store/migrate.ts"
import { reprise } from "../cli/support.ts"
import { newDatabase, newFolder, serverUrl, tempFolder } from "../support/stores.ts"
import { root } from "../support/tools.ts"
import { options, orders, program } from "./program.ts"

async function expectWhole(store) {
  await using engine = createEngine({ ...options, ...store })
  const { report, charge, ran } = program(engine)
  const results = [orders, "fine", "sent"]
  expect(await report("fresh")).toStrictEqual({ results, sources: ["replay", "replay", "replay"] })
  expect(await report("stale")).toStrictEqual({ results, sources: ["live", "replay", "replay"] })
  expect(await report("failed")).toStrictEqual({ results, sources: ["resumed", "resumed", "receipt"] })
  expect(await charge("paid")).toEqual({ id: "paid" })
  await expect(charge("lost")).rejects.toMatchObject({ _tag: "WriteInDoubt" })
  expect(ran).toEqual(["list"])
}

const here = join(root, "test/released")
const releases = readdirSync(here).filter((name) => /^\d/.test(name))

describe.each(releases)("what %s stored", (release) => {
  const path = (file) => join(here, release, file)
  const unpack = (file) => brotliDecompressSync(readFileSync(path(file)))

  test("in an embedded folder", async () => {
    const dataDir = tempFolder()
    execFileSync("tar", ["-x", "-C", dataDir], { input: unpack("embedded.tar.br") })
    await expectWhole({ dataDir })
  })

  test("in an export", async () => {
    const dataDir = newFolder()
    // Held open, so that the store starts once for the command and the checks.
    await using holder = createEngine({ dataDir })
    await holder.lookup("none")
    expect(await reprise(["import", path("export.jsonl"), "--data-dir", dataDir])).toMatchObject({ code: 0 })
    await expectWhole({ dataDir })
  })

  test.skipIf(!serverUrl)("on a server that publishes all of its tables", async () => {
    const { url, drop } = await newDatabase()
    onTestFinished(drop)
    const sql = postgres(url, { max: 1, onnotice() {} })
    await sql.unsafe(`${unpack("postgres.sql.br")}; create publication cdc for all tables`).finally(() => sql.end())
    await expectWhole({ databaseUrl: url })
  })

  test("gets every later change to the SQL, because such a change comes with a migration", () => {
    const { version, sha256 } = JSON.parse(readFileSync(path("schema.json"), "utf8"))
    expect(schemaVersion > version || hash("sha256", migrationScript().trim()) === sha256).toBe(true)
  })
})
