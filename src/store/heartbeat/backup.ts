// The backup heartbeat. The main thread cannot renew a lease while the user's code blocks it, or while its statements
// queue behind a burst. One thread per process then renews in its place, over a connection of its own.
//
// The thread dies and freezes with its process, so a dead holder is replaced as soon as it would be without it. It is
// started with the first lease, because a blocked main thread could not start it later. It keeps no process alive.
import { AsyncResource } from "node:async_hooks"
import { clearTimeout, setTimeout } from "node:timers"
import { MessageChannel, type MessagePort, receiveMessageOnPort, Worker } from "node:worker_threads"
import source from "#heartbeat-source"
import type { Order, Renewal, Renewed } from "./renewal.ts"

const DROP_AFTER_MS = 20

/** Null where threads are forbidden, or after it has crashed. The main thread's heartbeat is then the only one. */
let thread: Worker | null | undefined

/** Bound here, so that the thread does not keep the context of the task that happens to start it. */
const startThread = AsyncResource.bind((): Worker | null => {
  try {
    // The program's preloaded modules, such as a tracer or a loader, must not be loaded in this thread.
    const env = { ...process.env, NODE_OPTIONS: "" }
    const worker = new Worker(source, { eval: true, execArgv: [], env })
    worker.on("error", () => (thread = null)).unref()
    return worker
  } catch {
    return null
  }
})

/** The holders that one main-thread heartbeat keeps alive. It must be closed when that heartbeat stops. */
export class Backup {
  private readonly port: MessagePort | undefined
  /** Each message wakes the thread, so orders are sent in batches. */
  private readonly orders: Order[] = []
  private isTickDue = false
  private timer: NodeJS.Timeout | undefined

  constructor(renewal: Renewal, leaseMs: number) {
    if (thread === undefined) thread = startThread()
    if (!thread) return
    const { port1, port2 } = new MessageChannel()
    thread.postMessage({ port: port2, renewal, leaseMs }, [port2])
    this.port = port1
  }

  keep(holder: string, key: string, askedAt: number): void {
    this.order([holder, key, askedAt])
  }

  /** Like `keep`, for a lease that is still being asked for. The order is sent at the end of this tick, before any answer can come. */
  expect(holder: string, key: string, askedAt: number): void {
    this.orders.push([holder, key, askedAt])
    if (!this.isTickDue) process.nextTick(() => this.send())
    this.isTickDue = true
  }

  drop(holder: string): void {
    // This order can wait, since the thread does nothing for a holder until its renewal is late.
    this.orders.push([holder])
    this.timer ??= setTimeout(() => this.send(), DROP_AFTER_MS).unref()
  }

  /** Tells the thread that the main thread has renewed these itself. */
  renewed(holders: readonly string[], askedAt: number): void {
    this.order({ holders, askedAt })
  }

  /** What the thread has renewed since the last call, oldest first. It needs no turn of the event loop. */
  *renewals(): Generator<Renewed> {
    if (!this.port) return
    for (let next = receiveMessageOnPort(this.port); next; next = receiveMessageOnPort(this.port))
      yield next.message as Renewed
  }

  close(): void {
    this.port?.close()
  }

  private order(order: Order): void {
    this.orders.push(order)
    this.send()
  }

  /** Sends the orders that are waiting. */
  send(): void {
    clearTimeout(this.timer)
    this.timer = undefined
    this.isTickDue = false
    if (this.orders.length > 0) this.port?.postMessage(this.orders.splice(0))
  }
}
