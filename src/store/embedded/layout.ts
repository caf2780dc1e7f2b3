// Where the embedded store keeps its files, and the checks before a folder is used.
import * as fs from "node:fs"
import { createRequire } from "node:module"
import { dirname, join } from "node:path"
import { InvalidInput } from "../../values/errors.ts"
import { codeOf, failure } from "../driver.ts"
import { handOver } from "./ownership.ts"

export interface Folder {
  readonly root: string
  /** Holds owners and sockets. Only this user may enter it, which is all the access control that the socket has. */
  readonly run: string
  readonly data: string
  /** The script of the owner's thread. */
  readonly host: string
}

/** Named after PGlite's minor version, because its folders do not open across those. */
const DATA = "pglite-0.6"

/** The file that the owner's thread runs. A bundler leaves it behind, and PGlite's own files too. */
function hostFile(): string {
  try {
    return createRequire(import.meta.url).resolve("#embedded-host")
  } catch {
    throw new InvalidInput(
      "The embedded store",
      'cannot start from a bundle. Keep "reprise" outside it (esbuild: --external:reprise; Next.js: serverExternalPackages), or set REPRISE_DATABASE_URL to use Postgres.',
    )
  }
}

function makeFolder(path: string): void {
  if (fs.existsSync(path)) return
  makeFolder(dirname(path))
  // Being recursive, it does not fail if another process has just made it.
  fs.mkdirSync(path, { recursive: true, mode: 0o700 })
  handOver(path)
}

function ignoreInGit(folder: string): void {
  const path = join(folder, ".gitignore")
  if (fs.existsSync(path)) return
  fs.writeFileSync(path, "*\n")
  handOver(path)
}

/** A new database beside one that cannot be opened would not know which `once` writes have run. */
function refuseOtherData(home: string): void {
  const names = fs.readdirSync(home)
  const other = names.find((name) => /^pglite-[\d.]+$/.test(name) && name !== DATA)
  if (other)
    throw new InvalidInput(
      `The embedded store in ${home}`,
      `has a database in "${other}", and this release of Reprise opens only "${DATA}". Run \`reprise export\` with the release that made it, move "${other}" out of the folder, and run \`reprise import\` with this one.`,
    )
  if (names.includes(DATA) && !fs.readdirSync(join(home, DATA)).includes("PG_VERSION"))
    throw new InvalidInput(
      `The embedded store in ${home}`,
      `is incomplete: "${DATA}" has no file PG_VERSION. Copy the whole folder again, or delete it to start without its receipts.`,
    )
}

export function prepareFolder(root: string): Folder {
  const host = hostFile()
  const home = join(root, "embedded")
  const run = join(home, "run")
  try {
    makeFolder(root)
    // A folder that also holds the user's files must not be ignored whole.
    if (fs.readdirSync(root).length === 0) ignoreInGit(root)
    makeFolder(run)
    ignoreInGit(home)
    refuseOtherData(home)
  } catch (error) {
    if (codeOf(error) !== "EACCES") throw error
    throw failure("EACCES", `this user may not use ${root}. Run as its owner, or give it to this user with chown -R`)
  }
  return { root, run, data: join(home, DATA), host }
}
