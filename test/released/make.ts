// Stores what this version makes of program.ts, once, when it is released. After a build:
//   node --import tsx test/released/make.ts
import { execFileSync } from "node:child_process"
import { hash } from "node:crypto"
import { mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { brotliCompressSync, constants } from "node:zlib"
import { createEngine } from "reprise"
import { startCluster } from "../support/cluster.ts"
import { options, program } from "./program.ts"

const folder = join("test/released", JSON.parse(readFileSync("package.json", "utf8")).version)
mkdirSync(folder)
const pack = (data) =>
  brotliCompressSync(data, { params: { [constants.BROTLI_PARAM_QUALITY]: 9, [constants.BROTLI_PARAM_LGWIN]: 24 } })
const reprise = (...args) => execFileSync(process.execPath, ["dist/cli.js", ...args], { encoding: "utf8" })

const cluster = await startCluster()
try {
  const dataDir = join(cluster.home, "store")
  for (const store of [{ databaseUrl: cluster.url }, { dataDir }]) {
    const engine = createEngine({ ...options, ...store })
    await program(engine).fill()
    await engine.close()
  }
  reprise("export", join(folder, "export.jsonl"), "--database-url", cluster.url)
  // Without the lines that only psql understands.
  const dump = cluster.run("pg_dump", "--no-owner", "--inserts", cluster.url).replace(/^\\(un)?restrict .*\n/gm, "")
  writeFileSync(join(folder, "postgres.sql.br"), pack(dump))
  const archive = execFileSync("tar", ["-c", "--numeric-owner", "-C", dataDir, "."], { maxBuffer: 2 ** 30 })
  writeFileSync(join(folder, "embedded.tar.br"), pack(archive))
  const schema = {
    version: Number(cluster.run("psql", cluster.url, "-Atc", "select max(version) from reprise._migrations")),
  }
  writeFileSync(
    join(folder, "schema.json"),
    `${JSON.stringify({ ...schema, sha256: hash("sha256", reprise("migrate", "--print").trim()) }, null, 2)}\n`,
  )
} finally {
  cluster.destroy()
}
