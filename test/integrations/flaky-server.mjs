// An MCP server whose tools report an error the first time, and work afterwards.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js"
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js"
import { z } from "zod"

const server = new McpServer({ name: "flaky", version: "1" })
for (const name of ["stock", "send"]) {
  let calls = 0
  server.registerTool(name, { description: name, inputSchema: { id: z.string() } }, () => ({
    content: [{ type: "text", text: `call ${++calls}` }],
    isError: calls === 1,
  }))
}
await server.connect(new StdioServerTransport())
