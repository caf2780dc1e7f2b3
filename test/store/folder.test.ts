// The embedded store's folder, after what people do to folders.
import { execFileSync } from "node:child_process"
import { chownSync, lstatSync, readdirSync, readFileSync, renameSync, rmSync } from "node:fs"
import { join } from "node:path"
import { createEngine } from "reprise"
import { describe, expect, test } from "vitest"
import { newFolder, sqlOn, tempFolder } from "../support/stores.ts"
import { root, slow } from "../support/tools.ts"

/** Whether the write ran. */
async function sends(dataDir) {
  await using engine = createEngine({ dataDir, onWarning() {} })
  let ran = false
  await engine.tool({ name: "send", kind: "write", once: (id) => id }, () => void (ran = true))(1)
  return ran
}

describe.skipIf(process.env.REPRISE_TEST_STORE === "postgres")("an embedded folder", () => {
  const { version } = JSON.parse(readFileSync(join(root, "node_modules/@electric-sql/pglite/package.json"), "utf8"))
  const DATA = `embedded/pglite-${version.replace(/\.\d+$/, "")}`

  test("opens with its receipts after a copy that dropped its empty folders", async () => {
    const dataDir = newFolder()
    expect(await sends(dataDir)).toBe(true)
    execFileSync("find", [dataDir, "-type", "d", "-empty", "-delete"])
    expect(await sends(dataDir)).toBe(false)
  })

  test.each([
    ["of an older PGlite", (data) => renameSync(data, join(data, "../pglite-0.5")), '"pglite-0.5"'],
    ["of a newer PGlite", (data) => renameSync(data, join(data, "../pglite-10.0")), "reprise export"],
    ["that is incomplete", (data) => rmSync(join(data, "PG_VERSION")), "PG_VERSION"],
  ])("%s is refused, and no new database is made", async (_, change, cause) => {
    const dataDir = newFolder()
    change(join(dataDir, DATA))
    const before = readdirSync(dataDir, { recursive: true })
    await expect(sends(dataDir)).rejects.toMatchObject({
      _tag: "InvalidInput",
      message: expect.stringContaining(cause),
    })
    expect(readdirSync(dataDir, { recursive: true })).toEqual(before)
  })

  test.runIf(process.getuid?.() === 0)(
    "stays its user's at every moment while root makes and uses it",
    slow,
    async () => {
      const project = tempFolder()
      chownSync(project, 65534, 65534)
      const roots = () =>
        readdirSync(project, { recursive: true }).filter((file) => lstatSync(join(project, file)).uid !== 65534)
      const engine = createEngine({ dataDir: join(project, "var/store") })
      await sqlOn(engine, "create table more as select 1")
      expect(roots()).toEqual([])
      await engine.close()
      expect(roots()).toEqual([])
    },
  )
})
