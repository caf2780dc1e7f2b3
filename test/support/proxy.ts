// A TCP relay in front of a test's own Postgres, which counts round trips and can cut or swallow the traffic.
import { once } from "node:events"
import { connect, createServer } from "node:net"

export async function startProxy(databaseUrl) {
  const target = new URL(databaseUrl)
  const sockets = new Set()
  const proxy = {
    url: "",
    /** How often a client spoke after the server had. */
    roundTrips: 0,
    /** "up", "refusing" (connections are reset) or "silent" (bytes vanish). */
    state: "up",
    /** How long a new connection waits before anything is relayed, as for a database that has to wake. */
    wakeMs: 0,
    /** How many connections it has relayed, and whether all of those have ended. */
    relayed: 0,
    isIdle: () => sockets.size === 0,
    cut() {
      for (const socket of sockets) socket.destroy()
    },
    close() {
      proxy.cut()
      server.close()
    },
  }
  const server = createServer({ noDelay: true }, (client) => {
    if (proxy.state === "refusing") return void client.resetAndDestroy()
    proxy.relayed++
    const upstream = connect({ port: Number(target.port || 5432), host: target.hostname, noDelay: true })
    let isClientsTurn = true
    for (const [from, to] of [
      [client, upstream],
      [upstream, client],
    ]) {
      sockets.add(from)
      from.on("error", () => {})
      from.on("close", () => {
        sockets.delete(from)
        to.destroy()
      })
      from.on("data", (chunk) => {
        if (proxy.state === "silent") return
        if (from === client && isClientsTurn) proxy.roundTrips++
        isClientsTurn = from !== client
        to.write(chunk)
      })
    }
    if (proxy.wakeMs > 0) setTimeout(() => client.resume(), proxy.wakeMs, client.pause())
  }).listen(0, "127.0.0.1")
  await once(server, "listening")
  const url = new URL(databaseUrl)
  url.host = `127.0.0.1:${server.address().port}`
  proxy.url = url.href
  return proxy
}
