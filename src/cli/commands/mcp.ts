// `reprise mcp`: a proxy in front of an MCP server.
import type { Command } from "commander"
import type { McpFlags } from "../mcp.ts"
import { repeated, wholeNumber, withExamples, withJson, withStoreOptions } from "../options.ts"

export function register(program: Command): void {
  const command = program
    .command("mcp")
    .description("put a caching proxy in front of an MCP server")
    .argument("[command...]", "the server's command and its arguments, after --")
    .option("--url <url>", "the server's Streamable HTTP endpoint, in place of a command")
    .option("-H, --header <line>", 'for --url, as "Name: value"; ${NAME} is read from the environment', repeated)
    .option("--ttl <duration>", "reuse results of tools marked readOnlyHint for this long (default: reuse none)")
    .option("--config <file>", "a policy: kind, ttl, key spaces and once per tool")
    .option("--name <name>", "the server's name in statistics and key spaces (default: its program or host)")
    .option("--port <port>", "serve Streamable HTTP, not stdio", wholeNumber(0, 65_535))
    .option("--host <host>", "with --port; any but loopback needs REPRISE_MCP_TOKEN (default: 127.0.0.1)")
    .option("--check", "print the policy as it is understood, and stop")
    .option("--report", "print what a TTL would have saved, and the discovery cache's statistics, and stop")
    .passThroughOptions()
    .action(async (words: string[], flags: McpFlags) => (await import("../mcp.ts")).mcp(words, flags))
  withStoreOptions(withJson(command))
  const help = {
    "--database-url": "Postgres (default: REPRISE_DATABASE_URL)",
    "--data-dir": "the embedded store (default: REPRISE_DATA_DIR, else ~/.reprise)",
  }
  for (const option of command.options)
    option.description = help[option.long as keyof typeof help] ?? option.description
  withExamples(
    command,
    "reprise mcp -- npx -y @modelcontextprotocol/server-memory",
    "reprise mcp --ttl 5m --config policy.json -- node server.js",
    "reprise mcp --url https://example.com/mcp --header 'Authorization: Bearer ${TOKEN}'",
    "reprise mcp --report",
  )
}
