// Plays recorded agent episodes through Reprise, and counts the reads that it avoids and the results that are stale.
//
//   node scripts/play-episodes.mjs FOLDER [--expect-avoided N]
//
// In FOLDER, each line of episodes.jsonl has an `episode` id, the `state` that it starts from, and `calls` with `tool`,
// `args`, `result` and perhaps `error: true`. tools.json gives each tool's `kind`, `reads` and `writes`, in which
// `{args.x}` and `{result.x}` stand for fields. The store is REPRISE_DATABASE_URL, or
// else a temporary embedded one. Exits with 1 on a stale result, or if N is given and missed.
import { currentStep, taskKeyFor } from "reprise"
import { commandLine, databaseUrl, readEpisodes, readTools, withEngine } from "./episodes.mjs"

const { folder, values } = commandLine("node scripts/play-episodes.mjs FOLDER [--expect-avoided N]", {
  "expect-avoided": { type: "string" },
})
const specs = readTools(folder)
const episodes = readEpisodes(folder)

/** Fills in `{args.x}` and `{result.x}`. A field that is missing becomes `*`, which widens the key space. */
const fill = (templates, scope) =>
  templates.map((template) =>
    template.replace(
      /\{([\w.]+)\}/g,
      (_, path) => path.split(".").reduce((value, name) => value?.[name], scope) ?? "*",
    ),
  )

function parsed(result) {
  try {
    return JSON.parse(result)
  } catch {
    return undefined
  }
}

/** The call that is being played, whether its tool ran, and what the episode has written. */
let playing
let hasRun
let written

const toolsOf = (engine) =>
  new Map(
    Object.entries(specs).map(([name, spec]) => {
      const side = spec.kind === "write" ? "writes" : "reads"
      const templates = spec[side] ?? (spec.kind === "pure" ? [] : ["*"])
      const known = templates.filter((template) => !template.includes("{result"))
      const revealed = templates.filter((template) => template.includes("{result"))
      const byKind = { write: { once: false }, read: { ttl: "1 day", partition: "shared" } }[spec.kind]
      const tool = engine.tool(
        { name, kind: spec.kind, ...byKind, [side]: (args) => fill(known, { args }) },
        async (args) => {
          hasRun = true
          // A call that failed has no result to name anything.
          const late = playing.error ? [] : fill(revealed, { args, result: parsed(playing.result) })
          if (side === "writes") written.push(...fill(known, { args }), ...late)
          await currentStep()[side](...late)
          if (playing.error) throw new Error(playing.result)
          return playing.result
        },
      )
      return [name, tool]
    }),
  )

const count = { calls: 0, reads: 0, avoided: 0, stale: 0 }
await withEngine(async (engine, play) => {
  const tools = toolsOf(engine)
  for (const episode of episodes) {
    // Each play has namespaces of its own, so that it starts cold on a store that has seen another.
    const namespace = `${episode.state}-${play}`
    written = []
    const body = async () => {
      for (const call of episode.calls) {
        if (!tools.has(call.tool))
          throw new Error(`${episode.episode} calls ${call.tool}, which tools.json does not list.`)
        playing = call
        hasRun = false
        const [failed, answer] = await tools
          .get(call.tool)(call.args)
          .then(
            (result) => [false, result],
            (error) => [true, error.message],
          )
        count.calls++
        if (answer !== call.result || failed !== Boolean(call.error)) {
          count.stale++
          console.error(`stale: ${call.tool} in ${episode.episode}`)
        }
        if (specs[call.tool].kind !== "read") continue
        count.reads++
        if (!hasRun) count.avoided++
      }
    }
    await engine.withTask(taskKeyFor("episode", episode.episode), body, { namespace })
    // The world is reset between episodes.
    await engine.invalidate(written, { namespace })
  }
})

console.log(
  `${folder} on ${databaseUrl ? "Postgres" : "the embedded store"}: ${episodes.length} episodes, ${count.calls} calls, ` +
    `${count.avoided} of ${count.reads} reads avoided, ${count.stale} stale. Tasks recur in such sets by design, which raises reuse.`,
)
const expected = values["expect-avoided"]
if (count.stale > 0 || (expected !== undefined && count.avoided !== Number(expected))) process.exitCode = 1
