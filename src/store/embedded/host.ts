// The worker thread that owns the embedded store and serves every engine that uses the folder, its own process's too.
// On a thread of its own, a query blocks no event loop, and a process that waits for a child can still serve it.
import { createServer, type Socket } from "node:net"
import { setInterval } from "node:timers"
import { setImmediate as nextTurn } from "node:timers/promises"
import { parentPort, workerData } from "node:worker_threads"
import { SECOND } from "../../values/limits.ts"
import { messageOf } from "../../values/thrown.ts"
import { codeOf, type Driver } from "../driver.ts"
import { tryToBecomeOwner } from "./election.ts"
import type { Folder } from "./layout.ts"
import { type Reply, type Request, receive, send } from "./messages.ts"

type Answer = Omit<Reply, "id">

interface Turn {
  readonly reply: typeof serving
  readonly work: () => Promise<unknown>
}

const folder = workerData as Folder
const sockets = new Set<Socket>()
let stopping = false
let driver: Promise<Driver> | undefined
/** Replies to the latest request. Undefined if there has been no request since the last check for a checkpoint. */
let serving: ((answer: Answer) => void) | undefined
let elected: (won: boolean) => void
/** A heartbeat must not wait behind a burst. */
const turns = { urgent: [] as Turn[], others: [] as Turn[] }
/** Requests run one at a time, and none before the election is won. */
let queue: Promise<unknown> = new Promise((resolve) => (elected = resolve))

/** Fails the current request and ends the thread. The next owner recovers the folder from its write-ahead log. */
function crash(cause: unknown): never {
  const message = `the embedded database in ${folder.data} stopped (${messageOf(cause)}). Check the disk's free space and the folder's rights`
  serving?.({ error: { code: "CRASHED", message } })
  process.exit(1)
}

async function open(): Promise<Driver> {
  const { checkpointIfDue, openFolder, pgliteDriver } = await import("./pglite.ts")
  const db = pgliteDriver(await openFolder(folder.data, crash))
  setInterval(() => {
    if (serving) inTurn({ reply: undefined, work: () => checkpointIfDue(db).catch(() => {}) })
  }, SECOND)
  return db
}

async function answer(request: Request): Promise<Answer> {
  const db = await (driver ??= open().catch(crash))
  try {
    if ("script" in request) return await db.script(request.script).then(() => ({}))
    if ("statements" in request) return { tables: await db.run(request.statements) }
    return { cells: await db.call(request.sql, request.params) }
  } catch (error) {
    return { error: { code: codeOf(error), message: messageOf(error) } }
  }
}

/** A request that is left unanswered has not run, and its client takes it to the next owner. */
function inTurn(turn: Turn, isUrgent = false): void {
  turns[isUrgent ? "urgent" : "others"].push(turn)
  queue = queue.then(async () => {
    // PGlite never yields to the event loop, where an urgent request may be waiting to be read.
    if (turns.others.length > 1) await nextTurn()
    const next = turns.urgent.shift() ?? turns.others.shift()
    serving = next?.reply
    if (!stopping) await next?.work()
  })
}

const server = createServer((socket) => {
  sockets.add(socket.once("close", () => sockets.delete(socket)))
  receive<Request>(socket, (request) => {
    const reply = (answer: Answer) => send(socket, { id: request.id, ...answer })
    inTurn({ reply, work: () => answer(request).then(reply) }, request.isUrgent)
  })
})

/** The socket closes last, because no other process opens the folder while it still answers. */
async function stop(): Promise<void> {
  stopping = true
  elected(false)
  await queue
  await driver?.then((db) => db.close()).catch(() => {})
  server.close(() => process.exit())
  for (const socket of sockets) socket.destroy()
}

const won = await tryToBecomeOwner(folder.run, server)
parentPort?.postMessage(won)
if (won) {
  elected!(true)
  parentPort?.once("message", () => void stop())
} else await stop()
