// The shop server by command and by URL, and official clients that reach it directly or through the proxy.

import { spawn } from "node:child_process"
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { existsSync, readFileSync, realpathSync, writeFileSync } from "node:fs"
import { createServer } from "node:net"
import { join, resolve } from "node:path"
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client"
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio"
import {
  createMcpHandler,
  isLegacyRequest,
  WebStandardStreamableHTTPServerTransport,
} from "@modelcontextprotocol/server"
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio"
import { buildSync } from "esbuild"
import { serve } from "srvx"
import { onTestFinished } from "vitest"
import { isAlwaysProcess, nodeFlags } from "../support/node.ts"
import { tempFolder } from "../support/stores.ts"
import { eventually } from "../support/tools.ts"
import { inProcess } from "./in-process.ts"
import { shop } from "./shop.mjs"

export const cli = resolve("dist/cli.js")
export const current = { versionNegotiation: { mode: { pin: "2026-07-28" } } }
export const anyResult = { "~standard": { version: 1, vendor: "test", validate: (value) => ({ value }) } }

/** As one file, the shop starts in half the time. */
const shopProgram = join(realpathSync(tempFolder()), "shop.mjs")
buildSync({ entryPoints: ["test/mcp/shop.mjs"], outfile: shopProgram, bundle: true, format: "esm", platform: "node" })

export function newShop(options = {}) {
  const folder = tempFolder()
  const log = join(folder, "log")
  return {
    folder,
    /** How often the server ran a tool or a method. */
    ran: (name) =>
      (existsSync(log) ? readFileSync(log, "utf8").split("\n") : []).filter((line) => line === name).length,
    /** Lets the calls go on that were given this `until`. */
    release: (until) => writeFileSync(join(folder, until), ""),
    byCommand: (env = {}, ...args) => ({
      command: process.execPath,
      args: [shopProgram, ...args],
      env: { SHOP: JSON.stringify({ folder, ...options }), ...env },
      cwd: folder,
    }),
    byUrl: () => serveShop({ folder, ...options }),
  }
}

async function serveShop(options) {
  const tokenOf = (request) => request.headers.get("authorization")?.replace("Bearer ", "")
  const announce = () => handler.notify.toolsChanged()
  const handler = createMcpHandler(({ requestInfo }) => shop({ ...options, announce, token: tokenOf(requestInfo) }))
  const sessions = new Map()
  const headers = []
  const fetch = async (request) => {
    headers.push(Object.fromEntries(request.headers))
    if (tokenOf(request)?.startsWith("bad")) return new Response(`${tokenOf(request)} is unknown`, { status: 401 })
    if (options.isCurrent && !(await isLegacyRequest(request))) return handler.fetch(request)
    const id = request.headers.get("mcp-session-id")
    if (id && (await request.clone().text()).includes("malformed")) return new Response(null, { status: 400 })
    if (id) return sessions.get(id)?.handleRequest(request) ?? new Response(null, { status: options.forgotten ?? 404 })
    const transport = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => void sessions.set(id, transport),
      onsessionclosed: (id) => void sessions.delete(id),
    })
    await shop({ ...options, token: tokenOf(request) }).connect(transport)
    return transport.handleRequest(request)
  }
  const server = await serve({ fetch, hostname: "127.0.0.1", port: 0, silent: true, gracefulShutdown: false }).ready()
  onTestFinished(() => server.close(true))
  return { url: `${server.url}mcp`, headers, sessions }
}

function transportTo(server) {
  if (server.url)
    return new StreamableHTTPClientTransport(new URL(server.url), { requestInit: { headers: server.headers } })
  // The SDK's transport for servers carries messages over any two streams, and so it serves a client too.
  if (server.stdin) return new StdioServerTransport(server.stdout, server.stdin)
  return new StdioClientTransport({ ...server, stderr: "pipe" })
}

export async function connect(server, options = {}, prepare = undefined) {
  const client = new Client({ name: "test", version: "1" }, options)
  const transport = transportTo(server)
  const { log = [] } = server
  transport.stderr?.on("data", (chunk) => log.push(chunk))
  Object.defineProperty(client, "stderr", { get: () => log.join("") })
  client.say = async (name, args = {}, options = undefined) =>
    (await client.callTool({ name, arguments: args }, options)).content[0].text
  onTestFinished(() => client.close())
  prepare?.(client)
  await client.connect(transport)
  return client
}

/** The same configuration with the proxy in front. */
export function proxied(store, server, ...flags) {
  const headers = Object.entries(server.headers ?? {}).flatMap(([name, value]) => [
    "--header",
    `${name}: ${String(value)}`,
  ])
  const upstream = server.url ? ["--url", server.url, ...headers] : ["--", server.command, ...server.args]
  return {
    command: process.execPath,
    args: [...nodeFlags, cli, "mcp", "--namespace", store.namespace, ...flags, ...upstream],
    env: { ...store.env, ...server.env },
    cwd: server.cwd,
  }
}

/** What `connect` needs to reach a new proxy. It takes `--ttl`, `--config` and `--port`. */
export async function proxyFor(store, server, ...flags) {
  if (!isAlwaysProcess) return inProcess(store, server, flags)
  const command = proxied(store, server, ...flags)
  return flags.includes("--port") ? listening(command) : command
}

/** Starts a proxy that was given `--port 0`. */
export async function listening({ command, args, env, cwd }) {
  const child = spawn(command, args, { env, cwd, stdio: ["ignore", "ignore", "pipe"] })
  let stderr = ""
  child.stderr.on("data", (chunk) => (stderr += chunk))
  const exited = once(child, "exit")
  onTestFinished(() => child.kill() && exited)
  return { child, exited, url: await eventually(() => /listening on (\S+)/.exec(stderr)[1]) }
}

export function policyFile(policy) {
  const file = join(tempFolder(), "policy.json")
  writeFileSync(file, typeof policy === "string" ? policy : JSON.stringify(policy))
  return file
}

/** A port that this test has just given up. */
export async function closedPort() {
  const server = createServer().listen(0, "127.0.0.1")
  await once(server, "listening")
  const { port } = server.address()
  await once(server.close(), "close")
  return port
}
