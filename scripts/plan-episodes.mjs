// Plays recorded agent episodes as tasks with `plan: true`, and counts the reads that were ahead and the wasted guesses.
//
//   node scripts/plan-episodes.mjs FOLDER [--pause MS] [--ahead PERCENT] [--wasted PERCENT] [--wasted-of-reads PERCENT]
//
// The script waits --pause milliseconds before each call, 10 by default. A model takes far longer.
//
// FOLDER holds episodes.jsonl, and may hold tools.json. Without that, the reads are the tools named get_…, search_…,
// find_… and …_count. Each episode is a partition of its own, so nothing is reused between episodes. Exits with 1 if a
// call gets a wrong result, if anything but a read is guessed, or if a figure is given and missed.
import { existsSync } from "node:fs"
import { join } from "node:path"
import { setTimeout } from "node:timers/promises"
import { isDeepStrictEqual } from "node:util"
import { taskKeyFor } from "reprise"
import { commandLine, readEpisodes, readTools, withEngine } from "./episodes.mjs"

const figure = { type: "string" }
const { folder, values } = commandLine(
  "node scripts/plan-episodes.mjs FOLDER [--pause MS] [--ahead PERCENT] [--wasted PERCENT] [--wasted-of-reads PERCENT]",
  { pause: { ...figure, default: "10" }, ahead: figure, wasted: figure, "wasted-of-reads": figure },
)
const episodes = readEpisodes(folder)
const specs = existsSync(join(folder, "tools.json")) ? readTools(folder) : undefined
const kindOf = (name) => specs?.[name]?.kind ?? (/(^|\.)(get|search|find)_|_count$/.test(name) ? "read" : "write")
const isSame = (a, b) => a.tool === b.tool && isDeepStrictEqual(a.args, b.args)

/** A field of the result is not known before a write runs, so the key space ends there. */
const spaces = (templates) => (args) =>
  templates?.map((template) =>
    template.replace(/\{(\w+)\.(\w+)\}/g, (_, side, name) => (side === "args" && args[name]) || "*"),
  ) ?? ["*"]

const count = { reads: 0, ahead: 0, guesses: 0, wasted: 0, wrong: 0 }
await withEngine(async (engine, play) => {
  /** The episode that is being played, the place of its next call, that call once it is asked for, and the guesses. */
  let now
  const names = new Set(episodes.flatMap(({ calls }) => calls.map(({ tool }) => tool)))
  const define = (tool) => {
    const kind = kindOf(tool)
    const options = {
      read: { ttl: "1 day", partition: () => now.episode.episode, reads: spaces(specs?.[tool].reads) },
      write: { once: false, writes: spaces(specs?.[tool]?.writes) },
    }[kind]
    return engine.tool({ name: tool, kind, ...options }, async (args) => {
      const call = { tool, args }
      if (!now.asked || !isSame(now.asked, call)) now.guesses.push(call)
      const recorded = now.episode.calls.slice(now.next).find((other) => isSame(other, call))
      if (!recorded || recorded.error) throw new Error(recorded?.result ?? "The episode does not make this call.")
      return recorded.result
    })
  }
  const tools = new Map(Array.from(names, (name) => [name, define(name)]))

  for (const episode of episodes) {
    now = { episode, next: 0, guesses: [] }
    const body = async () => {
      for (const call of episode.calls) {
        await setTimeout(Number(values.pause))
        const guess = now.guesses.find((guess) => !guess.isUsed && isSame(guess, call))
        if (guess) guess.isUsed = true
        if (kindOf(call.tool) === "read") count.reads++
        now.asked = call
        const answer = await tools
          .get(call.tool)(call.args)
          .catch((error) => error.message)
        if (answer !== call.result) count.wrong++
        now.asked = undefined
        now.next++
      }
    }
    const key = taskKeyFor(episode.job ?? "support", episode.episode, ...Object.values(episode.params ?? {}))
    await engine.withTask(key, body, { namespace: play, plan: true })
    count.guesses += now.guesses.length
    count.ahead += now.guesses.filter(({ isUsed }) => isUsed).length
    count.wrong += now.guesses.filter(({ tool }) => kindOf(tool) !== "read").length
  }
})

count.wasted = count.guesses - count.ahead
const percent = (part, whole) => (whole > 0 ? (100 * part) / whole : 0)
const ahead = percent(count.ahead, count.reads)
const wasted = percent(count.wasted, count.guesses)
const wastedOfReads = percent(count.wasted, count.reads)
console.log(
  `${folder}: ${count.ahead} of ${count.reads} reads ahead (${ahead.toFixed(1)}%), ${count.wasted} of ${count.guesses} guesses wasted ` +
    `(${wasted.toFixed(1)}%, or ${wastedOfReads.toFixed(1)}% of the reads), ${count.wrong} wrong.`,
)
if (
  count.wrong > 0 ||
  ahead < Number(values.ahead) ||
  wasted > Number(values.wasted) ||
  wastedOfReads > Number(values["wasted-of-reads"])
)
  process.exitCode = 1
