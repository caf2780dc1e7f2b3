// Writes that run as tasks in the stateless revision. The SDK has no server for those, so this one speaks JSON-RPC itself.

import { spawn } from "node:child_process"
import { once } from "node:events"
import { createInterface } from "node:readline"
import { serve } from "srvx"
import { expect, onTestFinished, test } from "vitest"
import { describeOneStore } from "../support/stores.ts"
import { eventually } from "../support/tools.ts"
import { policyFile, proxyFor } from "./support.ts"

const _meta = {
  "io.modelcontextprotocol/protocolVersion": "2026-07-28",
  "io.modelcontextprotocol/clientCapabilities": {},
}
const text = (text) => ({ content: [{ type: "text", text }] })

function pipesTo(proxy) {
  if (proxy.stdin) return proxy
  const child = spawn(proxy.command, proxy.args, { env: proxy.env, stdio: ["pipe", "pipe", "ignore"] })
  onTestFinished(() => child.kill() && once(child, "exit"))
  return child
}

async function slowServer() {
  const state = { started: 0, reads: 0, task: { status: "working" } }
  const tools = [
    { name: "deploy", inputSchema: { type: "object" } },
    { name: "status", inputSchema: { type: "object" }, annotations: { readOnlyHint: true } },
  ]
  const results = {
    "tools/list": () => ({ tools }),
    "tasks/get": () => state.task,
    status: () => text(`read ${++state.reads}`),
    deploy: () => ({ resultType: "task", taskId: `t${++state.started}`, status: "working", pollIntervalMs: 50 }),
  }
  const fetch = async (request) => {
    const { id, method, params } = await request.json()
    const result = results[params.name ?? method]?.()
    return Response.json({ jsonrpc: "2.0", id, ...(result ? { result } : { error: { code: -32601, message: "No." } }) })
  }
  const server = await serve({ fetch, hostname: "127.0.0.1", port: 0, silent: true, gracefulShutdown: false }).ready()
  onTestFinished(() => server.close(true))
  return { state, url: server.url }
}

describeOneStore("a write that runs as a task", (store) => {
  async function start() {
    const { state, url } = await slowServer()
    const config = policyFile({ ttl: "1h", tools: { deploy: { once: ["version"] } } })
    const proxy = pipesTo(await proxyFor(store, { url }, "--config", config))
    const lines = createInterface(proxy.stdout)
    const call = async (name) => {
      const params = { name, arguments: { version: 1 }, _meta }
      proxy.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params })}\n`)
      return JSON.parse((await once(lines, "line"))[0]).result
    }
    return { state, call }
  }

  test("keeps reads live until it ends, and its receipt is the result, though the client never asks for it", async () => {
    const { state, call } = await start()
    expect(await call("deploy")).toMatchObject({ resultType: "task", taskId: "t1" })
    expect([await call("status"), await call("status")]).toMatchObject([text("read 1"), text("read 2")])
    state.task = { status: "completed", result: text("deployed") }
    expect(await call("deploy")).toMatchObject({ ...text("deployed"), resultType: "complete" })
    expect([await call("status"), await call("status")]).toMatchObject([text("read 3"), text("read 3")])
    expect(state.started).toBe(1)
  })

  test.each([
    { status: "completed", result: { ...text("no"), isError: true } },
    { status: "failed", error: { code: -32603, message: "Broken." } },
    { status: "cancelled" },
    undefined,
  ])("is in doubt when its task ends as %j", async (task) => {
    const { state, call } = await start()
    state.task = task
    await call("deploy")
    await eventually(async () => expect((await call("deploy")).content[0].text).toContain("WriteInDoubt"))
    expect(state.started).toBe(1)
  })
})
