// The backup heartbeat's thread. It opens no connection until the main thread is late with a renewal.
// The build turns this file and all that it imports into one string, so that it survives the user's bundler.
import { performance } from "node:perf_hooks"
import { type MessagePort, parentPort } from "node:worker_threads"
import type { Address, Driver } from "../driver.ts"
import { type Held, type Order, type Renewal, type Renewed, renewLeases } from "./renewal.ts"

const LOOKS_PER_LEASE = 8
/** The main thread renews at least four times per lease. After this share of a lease, it has missed a renewal. */
const LATE = 3 / 8

/**
 * After a message, the thread sleeps for a moment. Waking it would cost the main thread more than the message does, and
 * a busy engine sends one for each task. An order says when it was given, so reading it later changes nothing.
 */
const NAP_MS = 4
const neverNotified = new Int32Array(new SharedArrayBuffer(4))
let nap: NodeJS.Immediate | undefined

function napSoon(): void {
  nap ??= setImmediate(() => {
    Atomics.wait(neverNotified, 0, 0, NAP_MS)
    nap = undefined
  })
}

/** An engine's leases and its schedules' slots share one connection. */
const connections = new Map<string, { readonly driver: Promise<Driver>; readonly users: Set<MessagePort> }>()

const open = async (store: Address): Promise<Driver> =>
  "server" in store
    ? (await import("../postgres.ts")).postgresDriver({ ...store, connections: 1 })
    : (await import("../embedded/client.ts")).embeddedDriver(store.folder, { isUrgent: true })

function driverFor(store: Address, user: MessagePort): Promise<Driver> {
  const name = JSON.stringify(store)
  const connection = connections.get(name) ?? { driver: open(store), users: new Set() }
  connections.set(name, connection)
  connection.users.add(user)
  return connection.driver
}

function leave(user: MessagePort): void {
  for (const [name, { driver, users }] of connections) {
    if (!users.delete(user) || users.size > 0) continue
    connections.delete(name)
    driver.then((opened) => opened.close()).catch(() => {})
  }
}

/** Answers with the holders that were renewed. */
async function renew(renewal: Renewal, held: Held, leaseMs: number, user: MessagePort): Promise<readonly string[]> {
  const holders = held.map(([holder]) => holder)
  if (renewal.kind === "http") {
    const { url, headers } = renewal
    const body = JSON.stringify({ ids: holders })
    const signal = AbortSignal.timeout(leaseMs)
    const response = await fetch(url, { method: "POST", headers, body, signal, redirect: "error" })
    await response.arrayBuffer()
    return response.ok ? holders : []
  }
  const { sql, params = [] } = renewal.kind === "leases" ? renewLeases(held, leaseMs) : renewal.statement
  const answer = await (await driverFor(renewal.store, user)).call(sql, params)
  if (renewal.kind === "leases") return answer as string[]
  return answer[0] === "true" ? holders : []
}

function serve({ port, renewal, leaseMs }: { port: MessagePort; renewal: Renewal; leaseMs: number }): void {
  const held = new Map<string, { readonly key: string; renewedAt: number }>()
  let isRenewing = false

  function note({ holders, askedAt }: Pick<Renewed, "holders" | "askedAt">): void {
    for (const holder of holders) {
      const lease = held.get(holder)
      if (lease) lease.renewedAt = Math.max(lease.renewedAt, askedAt)
    }
  }

  async function look(): Promise<void> {
    const askedAt = performance.now()
    const late = isRenewing ? [] : [...held].filter(([, { renewedAt }]) => askedAt - renewedAt > leaseMs * LATE)
    if (late.length === 0) return
    isRenewing = true
    // A renewal that fails is tried again at the next look, since its holder is still late.
    const holders = await renew(renewal, late, leaseMs, port).catch(() => [])
    isRenewing = false
    if (holders.length === 0) return
    note({ holders, askedAt })
    port.postMessage({ holders, askedAt, answeredAt: performance.now() } satisfies Renewed)
  }

  const timer = setInterval(() => void look(), leaseMs / LOOKS_PER_LEASE)
  port.on("message", (orders: Order[]) => {
    for (const order of orders)
      if ("holders" in order) note(order)
      else if (order.length === 1) held.delete(order[0])
      else held.set(order[0], { key: order[1], renewedAt: order[2] })
    if (!isRenewing) napSoon()
  })
  port.once("close", () => {
    clearInterval(timer)
    leave(port)
  })
}

parentPort?.on("message", serve)
