// A server in this process on a test's store, and a client and raw requests to reach it with.

import { spawn } from "node:child_process"
import { once } from "node:events"
import { createInterface } from "node:readline"
import { createClient } from "reprise/client"
import { onTestFinished } from "vitest"
import { parseToken } from "../../src/http/access.ts"
import { startServer } from "../../src/http/server.ts"
import { coreOf } from "../../src/promise/engine.ts"
import { nodeFlags } from "../support/node.ts"
import { root } from "../support/tools.ts"

export const TOKEN = "a-token-for-tests"

export function requester(url, token = TOKEN) {
  return async (path, body, headers = {}) => {
    const response = await fetch(url + path, {
      method: body === undefined ? "GET" : "POST",
      body: typeof body === "string" ? body : JSON.stringify(body),
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json", ...headers },
    })
    const text = await response.text()
    const json = response.headers.get("content-type")?.includes("json") ? JSON.parse(text) : {}
    return { ...json, http: response.status, headers: response.headers, raw: text }
  }
}

export async function serveOn(store, { tokens = [], ...options } = {}) {
  const engine = store.engine()
  const server = await startServer(coreOf(engine), {
    host: "127.0.0.1",
    port: 0,
    tokens: [TOKEN, ...tokens].map((spec) => parseToken(spec, { namespace: undefined, isReadOnly: false })),
    onDefect: (error) => console.error(error),
    ...options,
  })
  onTestFinished(() => server.close())
  const onWarning = (message) => store.warnings.push(message)
  const client = (options = {}) => createClient({ url: server.url, token: TOKEN, onWarning, ...options })
  return { ...server, engine, client, ask: requester(server.url) }
}

/** The built command in a process of its own. */
export function startCommand(args, env) {
  const child = spawn(process.execPath, [...nodeFlags, "dist/cli.js", "serve", ...args], {
    cwd: root,
    env: { ...process.env, ...env },
  })
  onTestFinished(() => void child.kill("SIGKILL"))
  let output = ""
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output += chunk))
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]()
  const lastWord = async () => ((await lines.next()).value ?? output).split(" ").at(-1)
  return { child, lastWord, exited: once(child, "close").then(([code]) => ({ code, output })) }
}
