// MCP tools in OpenAI Agents. The SDK notes `isError` on a result's list of blocks, but hands on a single block by
// itself, so that an error message looks like any other text.
import { InvalidInput } from "../../values/errors.ts"
import { at, callOn, isObject, type Loose, type Method } from "../shapes.ts"

const BLOCKS = new Set<unknown>(["text", "image", "audio", "resource", "resource_link"])

/** Every tool that the SDK makes for an MCP server has a `customDataExtractor`. */
export const mayHideMcpError = (tool: Loose, result: unknown): boolean =>
  tool.customDataExtractor !== undefined && BLOCKS.has(at(result, "type")) && at(result, "isError") === undefined

export const HIDDEN_MCP_ERRORS =
  "OpenAI Agents does not say whether its MCP server reported an error. Get the tools with getAllMcpTools([wrapMcpServer(server)])"

/** The mark is not enumerable, so neither the model nor the store sees it. */
function mark(content: unknown, isError: unknown): void {
  if (Array.isArray(content) && content.length === 1 && isObject(content[0]))
    Object.defineProperty(content[0], "isError", { value: isError === true, configurable: true })
}

/** The same MCP server of OpenAI Agents, whose results say whether they are errors. Give it to `getAllMcpTools`. */
export function wrapMcpServer<Server extends object>(server: Server): Server {
  if (!isObject(server) || typeof server.callTool !== "function" || typeof server.listTools !== "function")
    throw new InvalidInput("wrapMcpServer(server)", "needs an MCP server of OpenAI Agents, such as an MCPServerStdio.")
  const marking =
    (method: string) =>
    async (...args: unknown[]) => {
      const result = await callOn(server, method, ...args)
      mark(at(result, "content") ?? result, at(result, "isError"))
      return result
    }
  return new Proxy(server, {
    get(target, key) {
      const member: unknown = Reflect.get(target, key)
      if (typeof member !== "function") return member
      return key === "callTool" || key === "callToolResult" ? marking(key) : (member as Method).bind(target)
    },
  })
}
