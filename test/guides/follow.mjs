// Follows a guide as its reader would, in one shell that starts in an empty folder:
//
//   REPRISE_TEST_DATABASE_URL=… node test/guides/follow.mjs docs/guides/agent.md reprise-0.2.0.tgz
//
// A block whose first line names a file is saved, and an `sh` block is run. A `text` block has lines that the commands
// before it must print, in that order. In those lines, `…` stands for any text.
import assert from "node:assert/strict"
import { spawnSync } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, readFileSync, rmSync } from "node:fs"
import { createServer } from "node:net"
import { tmpdir } from "node:os"
import { join, resolve } from "node:path"

const [guide, tarball] = process.argv.slice(2)
const { REPRISE_TEST_DATABASE_URL: databaseUrl, ...env } = process.env
assert.ok(databaseUrl, "Set REPRISE_TEST_DATABASE_URL to an empty database.")

const probe = createServer().listen(0, "127.0.0.1")
await once(probe, "listening")
const freePort = probe.address().port
await once(probe.close(), "close")

const page = readFileSync(guide, "utf8")
  .replaceAll("git+file:///path/to/reprise", resolve(tarball))
  .replaceAll("postgres://user:password@host/database", databaseUrl)
  .replaceAll("4748", freePort)

const SEPARATOR = "-- the next block --"
const script = ["trap 'kill $(jobs -p) 2>/dev/null || true' EXIT"]
const promises = []
for (const [, language, text] of page.matchAll(/^```(\w+)\n(.*?)^```/gms)) {
  const file = /^\/\/ (\S+)\n/.exec(text)?.[1]
  if (file) script.push(`cat > ${file} <<'END_OF_FILE'\n${text}END_OF_FILE`)
  else if (language === "sh") script.push(`echo "${SEPARATOR}"`, text)
  else if (language === "text") promises.push({ block: script.filter((line) => line.includes(SEPARATOR)).length, text })
}
assert.notEqual(promises.length, 0, `${guide} shows no output.`)

const cwd = mkdtempSync(join(tmpdir(), "reprise-guide-"))
const shell = spawnSync("bash", ["--norc", "-ec", script.join("\n")], { cwd, env, encoding: "utf8", timeout: 600_000 })
rmSync(cwd, { recursive: true, maxRetries: 5 })
console.log(shell.stdout, shell.stderr)
assert.equal(shell.status, 0)
assert.doesNotMatch(shell.stderr, /warning:/i)

const escaped = (text) => text.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&")
const lineLike = (line) => `^${line.split(/ ?… ?/).map(escaped).join(".*")}$`
const printed = shell.stdout.split(SEPARATOR)
for (const { block, text } of promises) {
  const shown = text.trimEnd().split("\n")
  assert.match(printed[block], new RegExp(shown.map(lineLike).join("[^]*"), "m"))
  // No more lines may begin like the last one than the guide shows, so a second email or order fails the check.
  const [word] = shown.at(-1).split(" ")
  const alike = (lines) => lines.filter((line) => line.startsWith(word))
  assert.equal(alike(printed[block].split("\n")).length, alike(shown).length, `The lines that begin with ${word}`)
}
