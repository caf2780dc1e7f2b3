// The driver for the embedded store. It talks to whichever process owns the folder, and tries to become the owner if none does.
import { once } from "node:events"
import type { Socket } from "node:net"
import { Worker } from "node:worker_threads"
import { MINUTE } from "../../values/limits.ts"
import { type Driver, failure, TIMED_OUT } from "../driver.ts"
import { type Wait, Watchdog } from "../watchdog.ts"
import { reachOwner } from "./election.ts"
import type { Folder } from "./layout.ts"
import { type Reply, receive, send, type Work } from "./messages.ts"

/** This only has to catch a frozen owner. It is long because a first start and other clients' queries may come before ours. */
const DEADLINE_MS = MINUTE
/** Each of many short-lived processes may own the folder, and leave, before our turn comes. */
const MAX_OWNERS = 100

/** Analyzes only Reprise's tables, and from a small sample. Including the catalogs would take several times as long. */
const ANALYZE = `do $$ begin
  set local default_statistics_target = 10;
  execute (select 'analyze ' || string_agg(format('reprise.%I', tablename), ', ') from pg_tables where schemaname = 'reprise');
end $$`

/** An urgent client's requests go before all others. */
export function embeddedDriver(folder: Folder, { isUrgent = false } = {}): Driver {
  const { root } = folder
  /** Each gets its reply, or undefined if the owner left first. */
  const waiting = new Map<number, (reply: Reply | undefined) => void>()
  const inFlight = new Set<Promise<unknown>>()
  const watchdog = new Watchdog(DEADLINE_MS)
  let connection: Promise<Socket> | undefined
  let host: Worker | undefined
  let nextId = 0

  async function startHost(): Promise<void> {
    const worker = new Worker(folder.host, { workerData: folder, execArgv: [], env: {} })
    const [won] = (await once(worker, "message")) as [boolean]
    // A thread that crashes takes its socket with it, and the clients then elect another owner.
    worker.on("error", () => {}).once("exit", () => host === worker && (host = undefined))
    if (!won) return
    host = worker
    worker.unref()
  }

  async function connect(): Promise<Socket> {
    for (;;) {
      const socket = await reachOwner(folder.run)
      if (socket) {
        receive<Reply>(socket, (reply) => waiting.get(reply.id)?.(reply))
        return socket.once("close", () => {
          connection = undefined
          for (const resolve of waiting.values()) resolve(undefined)
        })
      }
      await startHost()
    }
  }

  async function askOwner(work: Work): Promise<Reply | undefined> {
    connection ??= connect().catch((error: unknown) => {
      connection = undefined
      throw error
    })
    const socket = await connection
    const id = nextId++
    let wait: Wait | undefined
    return new Promise<Reply | undefined>((resolve, reject) => {
      waiting.set(id, (reply) => {
        if (wait) watchdog.end(wait, reply !== undefined)
        resolve(reply)
      })
      if ("sql" in work)
        wait = watchdog.start(DEADLINE_MS, () =>
          reject(failure(TIMED_OUT, `the process that owns ${root} does not answer`)),
        )
      send(socket.ref(), { id, isUrgent, ...work })
    }).finally(() => {
      waiting.delete(id)
      if (waiting.size === 0) socket.unref()
    })
  }

  async function askAnyOwner(work: Work): Promise<Reply> {
    for (let owners = 0; owners < MAX_OWNERS; owners++) {
      const reply = await askOwner(work)
      if (reply?.error) throw failure(reply.error.code, reply.error.message)
      if (reply) return reply
    }
    throw failure(
      undefined,
      `every process that opened ${root} stopped before it answered. Try again, or use Postgres for this many processes`,
    )
  }

  function ask(work: Work): Promise<Reply> {
    const reply = askAnyOwner(work).finally(() => inFlight.delete(reply))
    inFlight.add(reply)
    return reply
  }

  return {
    address: { folder },
    call: async (sql, params) => (await ask({ sql, params })).cells ?? [],
    run: async (statements) => (await ask({ statements })).tables ?? [],
    script: (script) => ask({ script }).then(() => {}),
    vacuum: async () => {
      await ask({ script: "vacuum" })
      await ask({ script: ANALYZE })
    },
    close: async () => {
      await Promise.allSettled(inFlight)
      ;(await connection)?.destroy()
      if (!host) return
      host.ref()
      host.postMessage("stop")
      await once(host, "exit")
    },
  }
}
