// From the flags of `reprise mcp` to a running proxy. While one runs, stdout carries nothing but the protocol.
import { homedir } from "node:os"
import { join } from "node:path"
import * as Duration from "effect/Duration"
import { discoveryStats } from "../mcp/discovery.ts"
import { checkServerName, parseUrl, type StdioServer, type UrlServer } from "../mcp/identity.ts"
import type { HttpOptions } from "../mcp/proxy/http.ts"
import { type Policy, readPolicy } from "../mcp/proxy/policy.ts"
import { overHttp, overStdio } from "../mcp/proxy/run.ts"
import { setUp } from "../mcp/proxy/setup.ts"
import { coreOf, type Engine } from "../promise/engine.ts"
import { toMillisOr } from "../values/duration.ts"
import { InvalidInput } from "../values/errors.ts"
import type { JsonFlag, StoreFlags } from "./options.ts"
import { note, printJson, printResult } from "./output.ts"
import { withEngine, withExistingStore } from "./store.ts"
import { table } from "./table.ts"

export interface McpFlags extends StoreFlags, JsonFlag {
  readonly url?: string
  readonly header?: readonly string[]
  readonly ttl?: string
  readonly config?: string
  readonly name?: string
  readonly port?: number
  readonly host?: string
  readonly check?: boolean
  readonly report?: boolean
}

/** A client starts the proxy in any folder, and a DATABASE_URL in its environment is meant for the server. */
function storeOf(flags: StoreFlags): StoreFlags {
  if (flags.databaseUrl || flags.dataDir) return flags
  const { REPRISE_DATABASE_URL: databaseUrl, REPRISE_DATA_DIR: dataDir } = process.env
  return databaseUrl ? { ...flags, databaseUrl } : { ...flags, dataDir: dataDir || join(homedir(), ".reprise") }
}

function headerOf(line: string): [string, string] {
  const [, name, template] = /^\s*([\w!#$%&'*+.^`|~-]+)\s*:(.*)$/.exec(line) ?? []
  if (!name || template === undefined) throw new InvalidInput("--header", `must be one line, as "Name: value".`)
  const value = template.replace(/\$\{(\w+)\}/g, (_, variable: string) => {
    if (process.env[variable]) return process.env[variable]
    throw new InvalidInput(`--header ${name}`, `needs the environment variable ${variable}, which is not set.`)
  })
  // Checked here, because the error of `Headers` quotes the value.
  if (/[^\t -~\xa0-\xff]/.test(value.trim()))
    throw new InvalidInput(`--header ${name}`, "holds a character that a header cannot.")
  return [name, value.trim()]
}

function serverOf([command, ...args]: string[], { url, header }: McpFlags, name?: string): StdioServer | UrlServer {
  if (url !== undefined && command === undefined)
    return { url: parseUrl(url), headers: Object.fromEntries((header ?? []).map(headerOf)), name }
  if (url !== undefined || !command)
    throw new InvalidInput("reprise mcp", "needs either the server's command after --, or --url.")
  if (/^https?:\/\//i.test(command)) throw new InvalidInput("The server's command", "is a URL. Give it as --url.")
  if (header) throw new InvalidInput("--header", "is for --url. A command gets its credentials from the environment.")
  const { REPRISE_DATABASE_URL: _, REPRISE_MCP_TOKEN: __, ...env } = process.env
  return { command, args, env, name }
}

function httpOf({ port, host }: McpFlags): HttpOptions | undefined {
  const token = process.env.REPRISE_MCP_TOKEN?.trim() || undefined
  if (port === undefined && host !== undefined) throw new InvalidInput("--host", "needs --port.")
  if (!token && host !== undefined && !["localhost", "127.0.0.1", "::1"].includes(host))
    throw new InvalidInput("--host", "lets other machines use the server's credentials. Set REPRISE_MCP_TOKEN first.")
  return port === undefined ? undefined : { port, host: host ?? "127.0.0.1", token }
}

function policyOf({ config, ttl, name }: McpFlags): Policy {
  const file = config === undefined ? {} : readPolicy(config)
  return {
    name: name === undefined ? file.name : checkServerName(name, "--name"),
    ttl: toMillisOr(ttl, "--ttl", file.ttl),
    tools: file.tools,
  }
}

/** In the form that a policy file takes, so that it can be saved as one. */
function asFile({ tools = new Map(), ...top }: Policy) {
  const spelt = (settings: Pick<Policy, "ttl">) => ({
    ...settings,
    ttl: settings.ttl && Duration.format(Duration.millis(settings.ttl)),
  })
  return { ...spelt(top), tools: Object.fromEntries([...tools].map(([name, rule]) => [name, spelt(rule)])) }
}

const seconds = (ms: number) => `${(ms / 1000).toFixed(2)} s`

async function report(engine: Engine, flags: McpFlags): Promise<void> {
  printResult(flags, await discoveryStats({ engine }), ({ hits, misses, serversIndexed, toolsIndexed, repeats }) =>
    [
      `Tool lists: ${hits} hits, ${misses} misses, ${serversIndexed} servers and ${toolsIndexed} tools indexed.`,
      "Reads that ran live, and what --ttl 5m would have done:",
      table(
        ["server", "tool", "calls", "repeats", "differed", "would save"],
        repeats.map((row) => [row.server, row.tool, row.calls, row.repeats, row.differed, seconds(row.savedMs)]),
      ),
    ].join("\n\n"),
  )
}

export async function mcp(words: string[], flags: McpFlags): Promise<void> {
  if (flags.report) return withExistingStore(storeOf(flags), (engine) => report(engine, flags))
  const policy = policyOf(flags)
  if (flags.check) return printJson(asFile(policy))
  const [server, http] = [serverOf(words, flags, policy.name), httpOf(flags)]
  const log = (text: string) => note(`reprise: ${text}`)

  await withEngine(storeOf(flags), async (engine) => {
    const setup = setUp(coreOf(engine), server, policy, log)
    try {
      await (http ? overHttp(setup, http) : overStdio(setup))
    } finally {
      const { calls, hits, differed, savedMs } = setup.repeats.total
      const stale = hits > 0 ? `; ${differed} of those ${hits} results differed` : ""
      if (calls > 0) log(`--ttl 5m would have saved ${hits} of ${calls} reads (${seconds(savedMs)})${stale}.`)
      if (!http) process.stdin.destroy()
    }
  })
}
