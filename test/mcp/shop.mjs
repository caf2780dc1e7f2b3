// A small real MCP server, for every revision. Its data is a file, so that its processes share it, and it appends each
// request that it serves to a log, so that a test can count what really ran.
import { appendFileSync, existsSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { fileURLToPath } from "node:url"
import { inputRequired, inputResponse, ProtocolError, Server } from "@modelcontextprotocol/server"
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio"

const text = (value) => ({ content: [{ type: "text", text: String(value) }] })
const question = { message: "Sure?", requestedSchema: { type: "object", properties: { word: { type: "string" } } } }

export function shop({ folder, token = "nobody", ttlMs, pageSize = 100, announce }) {
  const log = (line) => appendFileSync(join(folder, "log"), `${line}\n`)
  const read = (key) => (existsSync(join(folder, key)) ? readFileSync(join(folder, key), "utf8") : "")
  const write = (key, value) => text(writeFileSync(join(folder, key), value) ?? "ok")
  /** A call that names a file in `until` goes on when the test has made that file. */
  const held = async (file, signal) => {
    while (file && !existsSync(join(folder, file))) await sleep(5, undefined, { signal })
  }
  const user = token.split("-")[0]
  const server = new Server(
    { name: "shop", version: "1" },
    { capabilities: { tools: { listChanged: true }, resources: { subscribe: true } } },
  )

  let login = user
  const reads = {
    get: ({ key }) => text(read(key)),
    whoami: () => text(login),
    pid: () => text(process.pid),
    environment: ({ key }) => text(process.env[key]),
    flaky: () => (read("flaky") ? text("fine") : { ...write("flaky", "yes"), isError: true }),
    odd: (_, request) => ({ ...text(JSON.stringify(request.params._meta?.["x/custom"])), "x-extra": { kept: [1] } }),
    big: ({ size }) => text("x".repeat(size)),
    regional: ({ region }) => text(region),
    token: () => text(token),
    confirm: async (_, __, { mcpReq }) => {
      const given = inputResponse(mcpReq.inputResponses, "sure")
      if (given.kind === "elicit") return text(given.content.word)
      return inputRequired({ inputRequests: { sure: inputRequired.elicit(question) } })
    },
    slow: async ({ progress, until }, { params }, { mcpReq }) => {
      const progressToken = params._meta?.progressToken
      if (progressToken !== undefined)
        await mcpReq.notify({ method: "notifications/progress", params: { progressToken, progress } })
      await held(until, mcpReq.signal).catch(() => log("cancelled"))
      return text("done")
    },
    [`only_${user}`]: () => text("mine"),
  }
  const writes = {
    set: async ({ key, value, until }) => {
      if (key === "login") return text((login = value))
      await held(until)
      return write(key, value)
    },
    charge: ({ order, fail }) => ({ ...write(order, `${read(order)}$`), ...(fail && { isError: true }) }),
    upgrade: async () => {
      write("version", `${read("version")}v`)
      await (announce ? announce() : server.sendToolListChanged())
      return text("ok")
    },
    crash: () => process.exit(3),
  }

  const properties = {
    get: () => ({ key: { type: "string", description: `The product's key${read("version")}` } }),
    regional: () => ({ region: { type: "string", "x-mcp-header": "Region" } }),
  }
  const describe = (name) => ({
    name,
    description: name === "charge" ? "Takes a payment from the customer's card" : `The ${name} tool`,
    inputSchema: { type: "object", properties: properties[name]?.() ?? {} },
    ...(name in reads && { annotations: { readOnlyHint: true } }),
    ...(name === "charge" && { annotations: { readOnlyHint: false } }),
  })

  // The second page's cursor is the empty string.
  server.setRequestHandler("tools/list", ({ params }) => {
    log("tools/list")
    const start = params?.cursor === undefined ? 0 : Number(params.cursor || pageSize)
    const names = Object.keys({ ...reads, ...writes })
    const end = start + pageSize
    return {
      tools: names.slice(start, end).map(describe),
      ...(end < names.length && { nextCursor: start === 0 ? "" : String(end) }),
      ...(ttlMs !== undefined && { ttlMs, cacheScope: "private" }),
    }
  })
  server.setRequestHandler("tools/call", (request, context) => {
    const { name, arguments: args = {} } = request.params
    const run = reads[name] ?? writes[name]
    if (!run || args.invalid) throw new ProtocolError(-32602, `Bad call of ${name}`, { hint: 7 })
    log(name)
    return run(args, request, context)
  })
  server.fallbackRequestHandler = async ({ method, params }) => {
    if (method === "resources/subscribe") return log(method) ?? {}
    // A change that comes through no tool.
    if (method === "x/change") {
      write(params.key, params.value)
      await server.notification({ method: params.announce, params: { uri: `shop://${params.key}` } })
      return {}
    }
    if (method === "x/echo") return { echoed: params.value }
    throw new ProtocolError(-32601, "Method not found")
  }
  return server
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const { SHOP = "{}", SHOP_TOKEN } = process.env
  const options = { token: SHOP_TOKEN ?? process.argv[3], ...JSON.parse(SHOP) }
  if (options.isStubborn) setInterval(() => process.on("SIGTERM", () => {}), 100)
  if (options.isCurrent) serveStdio(() => shop(options))
  else await shop(options).connect(new StdioServerTransport())
}
