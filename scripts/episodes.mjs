// What the scripts that play recorded agent episodes have in common: their input, and an engine to play them on.
import { randomUUID } from "node:crypto"
import { mkdtempSync, readFileSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { parseArgs } from "node:util"
import { createEngine } from "reprise"

function refuse(message) {
  console.error(message)
  process.exit(2)
}

export function commandLine(usage, options) {
  const { values, positionals } = parseArgs({ allowPositionals: true, options })
  if (positionals.length !== 1) refuse(`Usage: ${usage}`)
  return { folder: positionals[0], values }
}

const read = (folder, file) => new TextDecoder().decode(readFileSync(join(folder, file)))

function parse(text, where) {
  try {
    return JSON.parse(text)
  } catch (error) {
    return refuse(`${where}: ${error.message}`)
  }
}

export const readTools = (folder) => parse(read(folder, "tools.json"), "tools.json")

export const readEpisodes = (folder) =>
  read(folder, "episodes.jsonl")
    .split("\n")
    .flatMap((line, index) => (line.trim() ? [parse(line, `episodes.jsonl, line ${index + 1}`)] : []))

export const databaseUrl = process.env.REPRISE_DATABASE_URL

/** `work` also gets a random name for its namespaces, so that it starts cold on a store that has seen another play. */
export async function withEngine(work) {
  const dataDir = databaseUrl ? undefined : mkdtempSync(join(tmpdir(), "reprise-episodes-"))
  const engine = createEngine({ databaseUrl, dataDir })
  try {
    await work(engine, randomUUID().slice(0, 8))
  } finally {
    await engine.close()
    if (dataDir) rmSync(dataDir, { recursive: true })
  }
}
