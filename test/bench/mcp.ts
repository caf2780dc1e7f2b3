// What the proxy adds to a call: the official client against an instant server with 1 KB results, directly and through
// the proxy, in interleaved calls. Postgres is measured if REPRISE_TEST_DATABASE_URL names a server.
//   npm run build && node --import tsx test/support/with-postgres.ts node --import tsx test/bench/mcp.ts [calls]
import { spawn } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { loadavg, tmpdir } from "node:os"
import { join } from "node:path"
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client"
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio"

const calls = Number(process.argv[2] ?? 2000)
const folder = mkdtempSync(join(tmpdir(), "reprise-mcp-"))
const policy = join(folder, "policy.json")
writeFileSync(
  policy,
  JSON.stringify({
    tools: { cached: { ttl: "1h", reads: ["a"] }, write: { writes: ["b"] }, once: { once: ["n"], writes: ["b"] } },
  }),
)

const source = `
  import { randomUUID } from "node:crypto"
  import { Server, WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/server"
  import { StdioServerTransport } from "@modelcontextprotocol/server/stdio"
  import { serve } from "srvx"
  const server = new Server({ name: "instant", version: "1" }, { capabilities: { tools: {} } })
  const tools = ["live", "cached", "write", "once"].map((name) => ({ name, inputSchema: { type: "object" }, annotations: { readOnlyHint: true } }))
  server.setRequestHandler("tools/list", () => ({ tools }))
  server.setRequestHandler("tools/call", () => ({ content: [{ type: "text", text: "x".repeat(1024) }] }))
  const http = process.argv[1] && new WebStandardStreamableHTTPServerTransport({ sessionIdGenerator: randomUUID })
  await server.connect(http || new StdioServerTransport())
  const options = { fetch: (request) => http.handleRequest(request), hostname: "127.0.0.1", port: 0, silent: true, gracefulShutdown: false }
  if (http) console.error("listening on", (await serve(options).ready()).url)`
const server = ["--input-type=module", "-e", source]

async function connect(args, isHttp) {
  const client = new Client({ name: "bench", version: "1" })
  if (!isHttp) {
    await client.connect(new StdioClientTransport({ command: process.execPath, args, stderr: "ignore" }))
    return { client, close: () => client.close() }
  }
  const child = spawn(process.execPath, args, { stdio: ["ignore", "ignore", "pipe"] })
  const [line] = await once(child.stderr, "data")
  await client.connect(new StreamableHTTPClientTransport(new URL(/listening on (\S+)/.exec(line)[1])))
  return { client, close: () => client.close().then(() => child.kill() && once(child, "exit")) }
}

let n = Date.now() * 1000
const call = (name, isNew) => async (client) => {
  const result = await client.callTool({ name, arguments: { n: isNew ? n++ : 0 } })
  if (result.isError) throw new Error(result.content[0].text)
}
const kinds = {
  "ping (passed through)": (client) => client.ping(),
  "tools/list": (client) => client.listTools(),
  "read, no TTL": call("live", false),
  "read, hit": call("cached", false),
  "read, miss": call("cached", true),
  write: call("write", true),
  "write, once": call("once", true),
}

const median = (times) => times.sort((a, b) => a - b)[times.length >> 1]
const url = process.env.REPRISE_TEST_DATABASE_URL
const stores = { ...(url && { postgres: ["--database-url", url] }), embedded: ["--data-dir", join(folder, "store")] }
const added = Object.fromEntries(Object.keys(kinds).map((kind) => [kind, {}]))

for (const isHttp of [false, true])
  for (const [store, flags] of Object.entries(stores)) {
    const proxy = [
      "dist/cli.js",
      "mcp",
      ...flags,
      "--config",
      policy,
      ...(isHttp ? ["--port", "0"] : []),
      "--",
      process.execPath,
      ...server,
    ]
    const sides = await Promise.all([connect(isHttp ? [...server, "http"] : server, isHttp), connect(proxy, isHttp)])
    await kinds.write(sides[1].client)
    for (const [kind, ask] of Object.entries(kinds)) {
      const times = [[], []]
      // The first quarter warms up.
      for (let i = -calls / 4; i < calls; i++)
        for (const [side, { client }] of sides.entries()) {
          const started = performance.now()
          await ask(client)
          if (i >= 0) times[side].push(performance.now() - started)
        }
      added[kind][`${isHttp ? "HTTP" : "stdio"}, ${store}`] = Number((median(times[1]) - median(times[0])).toFixed(2))
    }
    await Promise.all(sides.map(({ close }) => close()))
    console.error(
      `${store} over ${isHttp ? "HTTP" : "stdio"}:`,
      ...Object.values(added).map((row) => Object.values(row).at(-1)),
    )
  }

console.log(`Milliseconds added at p50, ${calls} calls each, load average ${loadavg()[0].toFixed(1)}`)
console.table(added)
rmSync(folder, { recursive: true })
