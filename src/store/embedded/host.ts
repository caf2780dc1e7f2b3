// The worker thread that owns the embedded store and serves every engine that uses the folder, its own process's too.
// On a thread of its own, a query blocks no event loop, and a process that waits for a child can still serve it.
import { createServer, type Socket } from "node:net"
import { parentPort, workerData } from "node:worker_threads"
import { codeOf, type Driver } from "../driver.ts"
import { type Folder, standForOwner } from "./folder.ts"
import { type Reply, type Request, receive, send } from "./messages.ts"

const folder = workerData as Folder
const sockets = new Set<Socket>()
let stopping = false
let driver: Promise<Driver> | undefined
let elected: (won: boolean) => void
/** Requests run one at a time, and none before the election is won. */
let queue: Promise<unknown> = new Promise((resolve) => (elected = resolve))

async function answer(request: Request): Promise<Omit<Reply, "id">> {
  try {
    driver ??= import("./pglite.ts").then(async (pglite) => pglite.pgliteDriver(await pglite.openFolder(folder.data)))
    const db = await driver
    if ("script" in request) return await db.script(request.script).then(() => ({}))
    if ("statements" in request) return { tables: await db.run(request.statements) }
    return { cells: await db.call(request.sql, request.params) }
  } catch (error) {
    const message = error instanceof Error ? error.message : `the embedded database failed in ${folder.data}`
    return { error: { code: codeOf(error), message } }
  }
}

const server = createServer((socket) => {
  sockets.add(socket.once("close", () => sockets.delete(socket)))
  receive<Request>(socket, (request) => {
    // A request that is left unanswered has not run, and its client takes it to the next owner.
    queue = queue.then(async () => stopping || send(socket, { id: request.id, ...(await answer(request)) }))
  })
})

/** The socket closes last: while it answers, nobody else opens the folder. */
async function stop(): Promise<void> {
  stopping = true
  elected(false)
  await queue
  await driver?.then((db) => db.close()).catch(() => {})
  server.close(() => process.exit())
  for (const socket of sockets) socket.destroy()
}

const won = await standForOwner(folder.run, server)
parentPort?.postMessage(won)
if (won) {
  elected!(true)
  parentPort?.once("message", () => void stop())
} else await stop()
