// Each conversation is held once with the server itself and once through the proxy, and must give the same answers.

import { execFileSync, spawn } from "node:child_process"
import { once } from "node:events"
import { mkdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs"
import { join, resolve } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { pathToFileURL } from "node:url"
import { Client as FirstClient } from "@modelcontextprotocol/sdk/client/index.js"
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js"
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js"
import * as types from "@modelcontextprotocol/sdk/types.js"
import { discoverTools, searchTools } from "reprise/mcp"
import { expect, onTestFinished, test } from "vitest"
import { cli, closedPort, connect, listening, policyFile, proxied } from "../mcp/support.ts"
import { describeOneStore, tempFolder } from "../support/stores.ts"
import { eventually } from "../support/tools.ts"

const reference = (name, ...args) => ({
  command: process.execPath,
  args: [resolve(`test/mcp-servers/node_modules/@modelcontextprotocol/server-${name}/dist/index.js`), ...args],
})

const schemas = {
  "roots/list": types.ListRootsRequestSchema,
  "sampling/createMessage": types.CreateMessageRequestSchema,
  "elicitation/create": types.ElicitRequestSchema,
}

/** `handlers` answer the server's requests, by method. */
const clients = {
  async v1(server, capabilities = {}, handlers = {}) {
    const client = new FirstClient({ name: "test", version: "1" }, { capabilities })
    for (const [method, handler] of Object.entries(handlers)) client.setRequestHandler(schemas[method], handler)
    onTestFinished(() => client.close())
    await client.connect(
      server.url
        ? new StreamableHTTPClientTransport(new URL(server.url))
        : new StdioClientTransport({ ...server, stderr: "ignore" }),
    )
    client.call = (name, args = {}, options = undefined) =>
      client.callTool({ name, arguments: args }, undefined, options)
    return client
  },
  async v2(server, capabilities = {}, handlers = {}) {
    const client = await connect(server, { capabilities, versionNegotiation: { mode: "auto" } }, (client) => {
      for (const [method, handler] of Object.entries(handlers)) client.setRequestHandler(method, handler)
    })
    client.call = (name, args = {}, options = undefined) => client.callTool({ name, arguments: args }, options)
    return client
  },
}

const outcome = (answer) => answer.catch(({ code, message }) => ({ code, message }))

async function inTurn(client, calls) {
  const answers = []
  for (const [name, args] of calls) answers.push([name, await outcome(client.call(name, args))])
  return answers
}

const conversations = {
  async filesystem(folder, open) {
    const client = await open(reference("filesystem", folder))
    const [path, moved] = [join(folder, "a é.txt"), join(folder, "sub/b.txt")]
    const reads = [
      ["read_text_file", { path }],
      ["read_multiple_files", { paths: [path, moved] }],
      ["list_directory", { path: folder }],
      ["directory_tree", { path: folder }],
      ["search_files", { path: folder, pattern: "**/*.txt" }],
    ]
    const writes = [
      ["write_file", { path, content: "one\0 🙂\n" }],
      ["edit_file", { path, edits: [{ oldText: "one", newText: "two" }] }],
      ["create_directory", { path: join(folder, "sub") }],
      ["move_file", { source: path, destination: moved }],
      ["write_file", { path: 7 }],
      ["no_such_tool", {}],
    ]
    return [
      await client.listTools(),
      await inTurn(
        client,
        writes.flatMap((write) => [...reads, ...reads, write]),
      ),
    ]
  },

  async memory(folder, open) {
    const client = await open({ ...reference("memory"), env: { MEMORY_FILE_PATH: join(folder, "graph.jsonl") } })
    const entity = (name) => ({ name, entityType: "thing", observations: [`${name} exists`] })
    const reads = [["read_graph"], ["search_nodes", { query: "tea" }], ["open_nodes", { names: ["cup"] }]]
    const writes = [
      ["create_entities", { entities: [entity("tea"), entity("cup")] }],
      ["create_relations", { relations: [{ from: "tea", to: "cup", relationType: "fills" }] }],
      ["add_observations", { observations: [{ entityName: "cup", contents: ["holds tea"] }] }],
      ["add_observations", { observations: [{ entityName: "nobody", contents: [] }] }],
      ["delete_entities", { entityNames: ["tea"] }],
    ]
    return [
      await client.listTools(),
      await inTurn(
        client,
        writes.flatMap((write) => [write, ...reads, ...reads]),
      ),
    ]
  },

  // Tools are called by name, because one of this server's fetches a URL.
  async everything(folder, open) {
    let asked = 0
    const client = await open(
      reference("everything"),
      { sampling: {}, elicitation: {}, roots: {} },
      {
        "roots/list": () => ({ roots: [{ uri: pathToFileURL(folder).href, name: "here" }] }),
        "sampling/createMessage": () => ({
          model: "m",
          role: "assistant",
          content: { type: "text", text: `${++asked}` },
        }),
        "elicitation/create": () => ({ action: "accept", content: { name: `name ${++asked}` } }),
      },
    )
    await eventually(async () => expect(JSON.stringify(await client.listTools())).toContain("get-roots-list"))
    // Past the second in which reads run live after new roots.
    await client.call("get-roots-list")
    await sleep(1500)
    const calls = [
      ["echo", { message: "hello" }],
      ["get-sum", { a: 1, b: 2 }],
      ["get-sum", { a: "one" }],
      ["get-tiny-image"],
      ["get-annotated-message", { messageType: "error", includeImage: true }],
      ["get-structured-content", { location: "Chicago" }],
      ["get-resource-links", { count: 3 }],
      ["get-roots-list"],
      ["trigger-sampling-request", { prompt: "p" }],
      ["trigger-elicitation-request"],
    ]
    const progress = []
    const { resources } = await client.listResources()
    const ref = { type: "ref/prompt", name: "completable-prompt" }
    const answers = [
      [client.getServerVersion(), client.getServerCapabilities(), client.getInstructions()],
      await client.listTools(),
      await inTurn(
        client,
        calls.flatMap((call) => [call, call]),
      ),
      await client.call(
        "trigger-long-running-operation",
        { duration: 0.6, steps: 3 },
        { onprogress: (step) => progress.push(step) },
      ),
      // The last one races with the result, with or without a proxy.
      progress.slice(0, 1),
      resources,
      await client.listResourceTemplates(),
      await client.readResource({ uri: resources[0].uri }),
      await outcome(client.readResource({ uri: "demo://none" })),
      await client.subscribeResource({ uri: resources[0].uri }),
      await client.listPrompts(),
      await client.getPrompt({ name: "args-prompt", arguments: { city: "Oslo" } }),
      await client.complete({ ref, argument: { name: "department", value: "E" } }),
      await client.setLoggingLevel("error"),
      await client.ping(),
    ]
    expect([asked, progress.length > 0]).toEqual([4, true])
    return answers
  },
}

const ways = [
  { version: "v2", over: "stdio", flags: [] },
  { version: "v2", over: "http", flags: ["--ttl", "1h"] },
  { version: "v1", over: "stdio", flags: ["--ttl", "1h"] },
  { version: "v1", over: "http", flags: [] },
]

describeOneStore("the reference servers", (store) => {
  const entries = () => store.sql("select count(*) as n from reprise._entries where namespace = $1", [store.namespace])

  test.each(Object.keys(conversations).flatMap((name) => ways.map((way) => ({ name, ...way }))))(
    "$name answers client $version over $over the same, with $flags",
    async ({ name, version, over, flags }) => {
      const folder = realpathSync(tempFolder())
      const hold = (reach) => {
        rmSync(folder, { recursive: true })
        mkdirSync(folder)
        return conversations[name](folder, async (server, ...rest) => clients[version](await reach(server), ...rest))
      }
      const direct = await hold((server) => server)
      const through = await hold((server) =>
        over === "http" ? listening(proxied(store, server, "--port", "0", ...flags)) : proxied(store, server, ...flags),
      )
      expect(through).toEqual(direct)
      expect((await entries())[0].n > 0).toBe(flags.length > 0)
    },
  )

  test("clients with other roots share no result", async () => {
    const server = proxied(store, reference("filesystem"), "--ttl", "1h")
    for (const folder of [tempFolder(), tempFolder()]) {
      const client = await clients.v2(
        server,
        { roots: {} },
        { "roots/list": () => ({ roots: [{ uri: pathToFileURL(folder).href }] }) },
      )
      await sleep(2000)
      expect(JSON.stringify(await client.call("list_allowed_directories"))).toContain(folder)
    }
    expect((await entries())[0].n).toBe(2)
  })

  test("the receipt of a write that ran as a task is its result, and the task's end outdates reads", async () => {
    const config = policyFile({ tools: { "simulate-research-query": { once: ["topic"] } } })
    const research = async () => {
      const client = await clients.v1(proxied(store, reference("everything"), "--config", config), { tasks: {} })
      await eventually(async () => expect(JSON.stringify(await client.listTools())).toContain("simulate-research"))
      const call = { name: "simulate-research-query", arguments: { topic: "tea" } }
      const messages = []
      for await (const message of client.experimental.tasks.callToolStream(call, undefined, { task: {} }))
        messages.push(message)
      await client.close()
      return { status: messages[0].task.status, content: messages.at(-1).result.content }
    }
    const first = await research()
    expect(first).toMatchObject({ status: "working", content: [{ text: expect.stringContaining("tea") }] })
    expect(await research()).toEqual({ ...first, status: "completed" })
    const marks = await store.sql("select source from reprise._invalidations where namespace = $1", [store.namespace])
    expect(marks).toContainEqual({ source: "server-everything: a task" })
  })

  test("--url carries on after the server has restarted", async () => {
    const port = await closedPort()
    const start = async () => {
      const { command, args } = reference("everything", "streamableHttp")
      const server = spawn(command, args, { env: { PORT: `${port}` }, stdio: ["ignore", "ignore", "pipe"] })
      onTestFinished(() => void server.kill("SIGKILL"))
      while (!/listening/.test(await once(server.stderr, "data")));
      return server
    }
    const server = await start()
    const client = await clients.v1(proxied(store, { url: `http://127.0.0.1:${port}/mcp` }))
    const echo = () => client.call("echo", { message: "x" })
    const before = await echo()
    server.kill("SIGKILL")
    await once(server, "exit")
    await expect(echo()).rejects.toThrow("the request to the server failed")
    await start()
    expect(await echo()).toEqual(before)
  })

  test("their tools are discovered once and found by their text, also through the first client", async () => {
    const engine = store.engine()
    const files = reference("filesystem", tempFolder())
    const memory = reference("memory")
    const first = await discoverTools(files, { engine })
    expect(await discoverTools(files, { engine })).toMatchObject({ tools: first.tools, servedFromCache: true })
    await discoverTools({ client: await clients.v1(memory), identity: memory }, { engine })
    expect((await discoverTools(memory, { engine })).servedFromCache).toBe(true)
    expect(await searchTools("rename a file", { engine, limit: 1 })).toMatchObject([
      { server: "server-filesystem", name: "move_file" },
    ])
    expect(await searchTools("delete relations", { engine, limit: 1 })).toMatchObject([
      { server: "server-memory", name: "delete_relations" },
    ])
  })

  test("the manual's samples work as they are written", async () => {
    const page = readFileSync("docs/mcp.md", "utf8")
    const [policy, program] = [...page.matchAll(/```(?:json|js)\n(.*?)```/gs)].map(([, text]) => text)
    const cwd = realpathSync(tempFolder())
    writeFileSync(join(cwd, "policy.json"), policy)
    const server = resolve("test/mcp-servers/node_modules/.bin")
    const env = { ...store.env, PATH: `${server}:${process.env.PATH}` }

    const args = [cli, "mcp", "--config", "policy.json", "--", "mcp-server-filesystem", cwd]
    const client = await connect({ command: process.execPath, args, env, cwd })
    const path = join(cwd, "note.txt")
    await client.say("write_file", { path, content: "first" })
    expect(await client.say("read_text_file", { path })).toBe("first")
    writeFileSync(path, "changed outside")
    expect(await client.say("read_text_file", { path })).toBe("first")
    await client.say("write_file", { path, content: "second" })
    expect(await client.say("read_text_file", { path })).toBe("second")
    for (const [oldText, newText] of ["second third", "third second", "second third"].map((edit) => edit.split(" "))) {
      await client.say("edit_file", { path, edits: [{ oldText, newText }] })
      expect([readFileSync(path, "utf8"), await client.say("read_text_file", { path })]).toEqual([newText, newText])
    }
    expect(client.stderr).not.toContain("warning")

    const run = () => execFileSync(process.execPath, ["--input-type=module", "-e", program], { env, encoding: "utf8" })
    expect([run(), run()].map((text) => text.match(/true|false|delete_relations/g).slice(0, 2))).toEqual([
      ["false", "delete_relations"],
      ["true", "delete_relations"],
    ])
  })
})
