// An MCP server's `isError`, as each framework hands it on.
import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import { join } from "node:path"
import { test } from "node:test"
import { createMCPClient } from "@ai-sdk/mcp"
import { Experimental_StdioMCPTransport } from "@ai-sdk/mcp/mcp-stdio"
import { MultiServerMCPClient } from "@langchain/mcp-adapters"
import { getAllMcpTools, MCPServerStdio, RunContext } from "@openai/agents"
import { wrapMcpServer, wrapTools } from "reprise/agents"
import { newEngine } from "./support.mjs"

const command = { command: process.execPath, args: [join(import.meta.dirname, "flaky-server.mjs")] }
const policy = { stock: { kind: "read", reads: ["stock"] }, send: { kind: "write", writes: [], once: ({ id }) => id } }
const byName = (tools, name) => tools.find((tool) => tool.name === name)

async function openAi(t, wrap, options) {
  const server = new MCPServerStdio({ name: randomUUID(), ...command, ...options })
  await server.connect()
  t.after(() => server.close())
  const call = (tools, name, args) => byName(tools, name).invoke(new RunContext(), JSON.stringify(args), {})
  return [await getAllMcpTools([wrap(server)]), call]
}

const frameworks = {
  "OpenAI Agents": (t) => openAi(t, wrapMcpServer),
  "OpenAI Agents, with structured content": (t) => openAi(t, wrapMcpServer, { useStructuredContent: true }),
  async LangChain(t) {
    const mcpServers = { flaky: { transport: "stdio", ...command } }
    const client = new MultiServerMCPClient({ mcpServers, prefixToolNameWithServerName: false })
    t.after(() => client.close())
    const call = (tools, name, args) => byName(tools, name).invoke({ type: "tool_call", id: randomUUID(), name, args })
    return [await client.getTools(), call]
  },
  async "AI SDK"(t) {
    const client = await createMCPClient({ transport: new Experimental_StdioMCPTransport(command) })
    t.after(() => client.close())
    return [await client.tools(), (tools, name, args) => tools[name].execute(args, { toolCallId: "c", messages: [] })]
  },
}

/** Each call gives the number of the server's call that answered it, or the name of its error. */
async function caller(t, connect, warnings) {
  const [originals, call] = await connect(t)
  const tools = wrapTools(originals, policy, { partition: "ann", engine: newEngine(t, warnings) })
  return (name, id = "7") =>
    call(tools, name, { id }).then(
      (result) => Number(/call (\d)/.exec(JSON.stringify(result))[1]),
      (error) => error.name,
    )
}

for (const [name, connect] of Object.entries(frameworks))
  await test(`${name}: an error is neither reused nor a receipt, and a success is both`, async (t) => {
    const warnings = []
    const call = await caller(t, connect, warnings)
    assert.deepEqual([await call("stock"), await call("stock"), await call("stock")], [1, 2, 2])
    assert.deepEqual([await call("send"), await call("send")], [1, "WriteInDoubt"])
    assert.deepEqual([await call("send", "8"), await call("send", "8")], [2, 2])
    assert.match(warnings.pop(), /reprise resolve/)
  })

await test("OpenAI Agents: without wrapMcpServer nothing is reused, and a warning says why", async (t) => {
  const warnings = []
  const call = await caller(t, (t) => openAi(t, (server) => server), warnings)
  assert.deepEqual([await call("stock"), await call("stock"), await call("stock")], [1, 2, 3])
  assert.deepEqual([await call("send"), await call("send")], [1, "WriteInDoubt"])
  assert.match(warnings.splice(0).join("\n"), /"stock" is not reused.*wrapMcpServer.*"send" is left in doubt/s)
})
