// One client of the chaos run. It makes random calls and appends what it saw to a file of its own, line by line, so a
// kill loses nothing that it had seen. The outside world is a folder: a cell's version is the size of its file.
import { AsyncLocalStorage } from "node:async_hooks"
import { appendFileSync, openSync, statSync, writeSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { createEngine, currentStep } from "reprise"
import { seeded } from "./random.ts"

const { name, folder, databaseUrl, seed, leaseMs, cells, began } = JSON.parse(process.argv[2])
const LANES = 4
const { chance, below, weighted } = seeded(seed)
const engine = createEngine({ databaseUrl, lease: `${leaseMs}ms`, timeout: "2s", connections: 4, onWarning() {} })

/** One clock for every process on the machine. */
const now = () => Number(process.hrtime.bigint()) / 1e6
const file = openSync(join(folder, "history", name), "a")
const log = (event) => writeSync(file, `${JSON.stringify(event)}\n`)
let serial = 0
const unique = () => `${name}.${++serial}`
const dawdle = () => chance(0.2) && sleep(below(chance(0.05) ? 200 : 10))
const counts = { operations: 0, requests: 0 }
const counted = (promise) => promise.finally(() => counts.operations++)

class Planned extends Error {}
class Refused extends Planned {}

const pathOf = (cell) => join(folder, "cells", String(cell))
const spaceOf = (cell) => `cells/${cell % 8}/${cell}`
const versionOf = (cell) => statSync(pathOf(cell)).size
/** A few cells take most of the writes, so that races are common and so is reuse. */
const anyCell = () => below(chance(0.5) ? 4 : cells)
/** Keys that all workers are using at about this time, and now and then an old one. */
function recentKey(everyMs) {
  const latest = Math.floor((now() - began) / everyMs)
  return chance(0.1) ? below(latest + 1) : Math.max(0, latest - below(chance(0.7) ? 3 : 60))
}

const get = engine.tool(
  { name: "get", kind: "read", partition: "shared", reads: (cell) => [spaceOf(cell)] },
  async (cell) => {
    const seen = { cell, version: versionOf(cell), readAt: now() }
    await dawdle()
    return [seen]
  },
)
const pair = engine.tool({ name: "pair", kind: "read", partition: "shared", reads: [] }, async (cell) => [
  ...(await get(cell)),
  ...(await get((cell + 1) % cells)),
])
/** It depends on who is calling, and has no partition to say so. */
const caller = new AsyncLocalStorage()
const inbox = engine.tool({ name: "inbox", kind: "read", reads: [] }, async () => (await dawdle(), caller.getStore()))

function change(write, cell, start) {
  appendFileSync(pathOf(cell), "x")
  log({ type: "changed", write, worker: name, cell, version: versionOf(cell), start, at: now() })
}
const bump = engine.tool(
  { name: "bump", kind: "write", once: false, writes: (cell, wide) => [wide ? `cells/${cell % 8}` : spaceOf(cell)] },
  async (cell, _wide, write, start) => {
    await dawdle()
    change(write, cell, start)
    await dawdle()
    if (chance(0.1)) throw new Planned()
  },
)

/** A service that honours the idempotency key makes one effect of all the tries that carry it. */
const service = (honoursKey) => async (act) => {
  await dawdle()
  if (chance(0.1)) throw new Refused()
  const effect = honoursKey ? currentStep().idempotencyKey : unique()
  log({ type: "effect", act, effect })
  await dawdle()
  if (chance(honoursKey ? 0.3 : 0.03)) throw new Planned()
  return effect
}
const once = (name, options) =>
  engine.tool(
    { name, kind: "write", writes: (act) => [`acts/${act}`], retryIf: (error) => error instanceof Refused, ...options },
    service(options.idempotent),
  )
const charge = once("charge", { once: (act) => act })
const send = once("send", { once: "task" })
const post = once("post", { once: "task", idempotent: true })
const remind = once("remind", { once: "task" })
const ping = once("ping", { once: "session" })
const draft = engine.tool({ name: "draft", kind: "read", reads: (act) => [`acts/${act}`] }, () => unique())

async function read(tool, cell, taskStart) {
  const start = now()
  for (const seen of await counted(tool(cell))) log({ type: "read", ...seen, start, taskStart })
}
const perform = async (tool, act, ...rest) => log({ type: "receipt", act, effect: await counted(tool(act, ...rest)) })
const wait = "20s"

const actions = weighted([
  [30, () => read(chance(0.8) ? get : pair, anyCell())],
  [
    6,
    () => {
      const cell = anyCell()
      return engine.withSession(async () => {
        for (let i = 0; i < 3; i++) await read(get, cell)
      })
    },
  ],
  [
    24,
    () => {
      const [report, start] = [below(cells / 2), now()]
      const body = async () => {
        await Promise.all([read(get, report * 2, start), read(pair, report * 2, start)])
        for (let i = 2; i < 8; i++) await read(get, (report * 2 + i) % cells, start)
      }
      const run = () => engine.withTask(`report/${report}`, body, { wait })
      return chance(0.1) ? engine.withTask(`around/${report}`, run, { wait }) : run()
    },
  ],
  [
    4,
    async () => {
      const [write, cell, start] = [unique(), anyCell(), now()]
      const ended = (isStored) => log({ type: "ended", write, at: now(), isStored })
      if (chance(0.8))
        return counted(bump(cell, chance(0.05), write, start)).then(
          () => ended(true),
          (error) => (ended(false), Promise.reject(error)),
        )
      // An outside write has no announcement, so it counts only once its invalidation has returned.
      change(write, cell, undefined)
      await counted(engine.invalidate(spaceOf(cell)))
      ended(true)
    },
  ],
  [
    24,
    async () => {
      const [key, run, start] = [`batch/${recentKey(100)}`, unique(), now()]
      const parts = []
      const task = await engine.withTask(
        key,
        async (task) => {
          for (let part = 0; part < 6; part++) {
            parts.push(await counted(task.step("part", async () => (await dawdle(), run), { inputs: part })))
            if (parts[part] === run && chance(0.04)) {
              log({ type: "abandoned", run })
              throw new Planned()
            }
          }
          return task
        },
        { wait },
      )
      const { recorded, why } = await task.ended
      log({ type: "run", key, run, parts, start, end: now(), recorded, isOutage: /unavailable/.test(why) })
    },
  ],
  [
    3,
    () => {
      const user = `user/${below(8)}`
      const got = (wanted) => (answer) => log({ type: "answer", wanted, answer })
      const body = async (task) => {
        await counted(inbox()).then(got(user))
        const letter = async (item) => {
          await dawdle()
          await counted(task.step("letter", () => item)).then(got(item))
        }
        await Promise.all([below(3), 3 + below(3)].map(letter))
      }
      return caller.run(user, () => engine.withTask(`${user}/${recentKey(2000)}`, body, { wait }))
    },
  ],
  [
    3,
    () => {
      // A refresh words the reminder anew. It must then be refused, unless the first was never sent.
      const act = `remind/${recentKey(600)}`
      const body = async (task) => perform(remind, act, await counted(task.step("model", unique)))
      return engine.withTask(act, body, { wait, mode: chance(0.3) ? "refresh" : "auto" }).catch((error) => {
        if (error._tag !== "IdempotencyConflict") throw error
        log({ type: "reworded", act })
      })
    },
  ],
  [3, () => perform(charge, `charge/${recentKey(200)}`)],
  [
    2,
    () => {
      const id = `ping/${recentKey(400)}`
      return engine.withSession(() => perform(ping, id), { id, wait })
    },
  ],
  [
    7,
    () => {
      const tool = chance(0.5) ? send : post
      const act = `${tool.name}/${recentKey(300)}`
      const body = async (task) => {
        const wording = [await counted(draft(act)), await counted(task.step("model", unique))]
        await (chance(0.5) ? perform(tool, act, wording).catch(unlessPlanned) : perform(tool, act, wording))
        if (chance(0.3)) throw new Planned()
      }
      return engine.withTask(act, body, { wait })
    },
  ],
])

function unlessPlanned(error) {
  if (!(error instanceof Planned)) throw error
}

let isStopping = false
process.on("message", () => (isStopping = true))
process.on("disconnect", () => process.exit())
setInterval(() => {
  process.send(counts)
  counts.operations = counts.requests = 0
}, 200)
setInterval(() => {
  globalThis.gc()
  const { heapUsed, rss } = process.memoryUsage()
  log({ type: "memory", worker: name, heapUsed, rss })
}, 3000)

async function lane() {
  while (!isStopping) {
    try {
      await actions()()
    } catch (error) {
      if (!(error instanceof Planned)) log({ type: "error", name: error._tag ?? String(error.stack), code: error.code })
      if (error._tag === "StoreUnavailable") await sleep(100)
    }
    counts.requests++
  }
}
await Promise.all(Array.from({ length: LANES }, lane))
await engine.close()
process.send(counts, () => process.exit())
