// Identifies a server. Its id is a digest of everything that may change its answers, credentials included, and only the
// digest is stored. Its name is coarser and holds no secret. The name labels tools and is the root of their key spaces, so a
// write under one credential outdates what was read under another.
import { basename, resolve } from "node:path"
import { isObject } from "effect/Predicate"
import { InvalidInput } from "../values/errors.ts"
import { canonical, digest } from "../values/keys.ts"
import { resemblesSecretName } from "../values/secret-names.ts"

interface Named {
  /** Shown in search results and statistics, and the root of its key spaces. Default: the program or the host. */
  readonly name?: string | undefined
}

/** An entry of `mcpServers` in a client's configuration. */
export interface StdioServer extends Named {
  readonly command: string
  readonly args?: readonly string[] | undefined
  readonly env?: Readonly<Record<string, string | undefined>> | undefined
  readonly cwd?: string | undefined
}

export interface UrlServer extends Named {
  readonly url: string | URL
  readonly headers?: Readonly<Record<string, string>> | undefined
  /** `"sse"` for the HTTP transport of revision 2024-11-05. */
  readonly type?: string | undefined
}

/** A server that the caller reaches by itself. `identity` is any data that tells it and its credentials apart. */
export interface KnownServer extends Named {
  readonly identity: unknown
}

export type ServerDescription = StdioServer | UrlServer | KnownServer

export const isUrl = (server: StdioServer | UrlServer): server is UrlServer =>
  "url" in server && server.url !== undefined

export interface Identity {
  readonly id: string
  readonly name: string
}

/**
 * Set by shells, terminals and package runners. They differ between two starts of one server, and grant nothing.
 * Names are spelt out and case counts, since `TERM_API_KEY` and `pwd` are somebody's credentials.
 */
const incidental =
  /^(_|PATH|Path|PWD|OLDPWD|SHELL|SHLVL|(COLOR)?TERM|TERM_(PROGRAM(_VERSION)?|SESSION_ID|FEATURES)|(NO_|FORCE_)?COLOR|LS_COLORS|LINES|COLUMNS|EDITOR|PAGER|NODE|INIT_CWD|WINDOWID|TMUX(_PANE)?|ITERM_\w+|WT_SESSION|SSH_(CLIENT|CONNECTION|TTY)|XDG_SESSION_\w+|XPC_\w+|VSCODE_(PID|IPC_HOOK\w*)|INVOCATION_ID|JOURNAL_STREAM|REPRISE_\w+|npm_(command|execpath|node_execpath|lifecycle_\w+|package_(?!config_)\w+|config_(user_agent|yes|call|cache|prefix|\w+_prefix|\w+config|init_module|node_gyp|noproxy|npm_version)))$/
/** What the official client hands to every server. */
const inherited = ["HOME", "LOGNAME", "USER"]
const inheritedOnWindows =
  /^(APPDATA|COMSPEC|HOME(DRIVE|PATH)|LOCALAPPDATA|PATHEXT|PROCESSOR_(ARCHITE\w+|IDENTIFIER|LEVEL|REVISION)|PROGRAM(DATA|FILES(\(X86\))?|W6432)|SYSTEM(DRIVE|ROOT)|TEMP|WINDIR)$/i

const launcher = /^(node|npx|npm|pnpm|pnpx|yarn|bunx?|deno|tsx|python[\d.]*|py|uvx?|pipx|cmd|c|exec|dlx|run|tool)$/i
const generic = /^(index|main|__main__|server|cli|app|mcp|dist|build|lib|src|bin|out)$/i
const extension = /\.([cm]?[jt]s|py|exe|cmd)$/i

/**
 * `npx -y @scope/server-x@1`, `node node_modules/@scope/server-x/dist/index.js` and that package's command
 * `mcp-server-x` are all `server-x`, so that each sees the writes of the others.
 */
function programName(command: string, args: readonly string[], cwd: string): string {
  const stem = (word: string) =>
    basename(word)
      .replace(extension, "")
      .replace(/(?<=.)@.*/, "")
      .replace(/^mcp-(?=server-)/, "")
  const isProgram = (word: string, index: number) =>
    /^(?!-)([a-z]:)?[\w@./\\ -]+$/i.test(word) &&
    !launcher.test(stem(word)) &&
    !/^-(-[\w-]*(key|dir|directory|import|require|python)|[erc])$/.test(args[index - 1] ?? "") &&
    !resemblesSecretName(args[index - 1] ?? "")
  const program = launcher.test(stem(command)) ? (args.find(isProgram) ?? command) : command
  const folders = extension.test(program) ? resolve(cwd, program).split(/[\\/]/).reverse() : []
  return [program, ...folders].map(stem).find((word) => word !== "" && !generic.test(word)) ?? stem(program)
}

export function parseUrl(input: unknown): URL {
  const url = URL.canParse(String(input)) ? new URL(String(input)) : undefined
  // The text is not quoted: a URL may hold a credential.
  if (!url || !/^https?:$/.test(url.protocol))
    throw new InvalidInput("The server's URL", "must start with http:// or https://.")
  if (url.username || url.password)
    throw new InvalidInput("The server's URL", "cannot hold a user or password. Send an Authorization header.")
  return url
}

function pairs(value: unknown, field: string): Array<[string, string]> {
  // A `Headers` or a `Map` has no entries of its own, so it would give every credential one identity.
  if (value !== undefined && (!isObject(value) || Symbol.iterator in value))
    throw new InvalidInput(field, "must be a plain object of strings.")
  return Object.entries(value ?? {}).flatMap(([name, text]): Array<[string, string]> => {
    if (text !== undefined && typeof text !== "string") throw new InvalidInput(`${field}.${name}`, "must be a string.")
    return text === undefined ? [] : [[name, text]]
  })
}

function describe(server: ServerDescription): { parts: unknown; name: string } {
  if ("identity" in server) {
    const { identity } = server
    if (isObject(identity) && isEntry(identity)) return describe(identity as never)
    if ((identity ?? "") === "") throw new InvalidInput("identity", "must tell the server and its credentials apart.")
    return { parts: ["known", identity], name: `server-${digest(canonical(identity, "identity")).slice(0, 8)}` }
  }
  if (isUrl(server)) {
    const url = parseUrl(server.url)
    const headers = pairs(server.headers, "headers").map(([name, text]) => [name.toLowerCase(), text.trim()])
    return { parts: ["url", url.href, Object.fromEntries(headers)], name: url.host }
  }
  const { command, args = [], env, cwd = "." } = server
  if (typeof command !== "string" || command === "")
    throw new InvalidInput("The server", "needs { command, args?, env?, cwd? }, { url, headers? } or { identity }.")
  if (!Array.isArray(args) || !args.every((arg) => typeof arg === "string"))
    throw new InvalidInput("args", "must be an array of strings.")
  const given = [...inherited.map((name) => [name, process.env[name]] as const), ...pairs(env, "env")]
  const counted = given.filter(([name]) => !incidental.test(name) && !inheritedOnWindows.test(name))
  const folder = resolve(cwd)
  return {
    parts: ["stdio", command, args, folder, Object.fromEntries(counted)],
    name: programName(command, args, folder),
  }
}

/** Whether it has only the fields of an `mcpServers` entry. Any other field may be a credential, which `describe` would ignore. */
const isEntry = (identity: Record<string, unknown>): boolean =>
  [
    ["command", "args", "env", "cwd", "type", "name"],
    ["url", "headers", "type", "name"],
  ].some(
    (fields) =>
      identity[fields[0] as string] !== undefined &&
      Object.keys(identity).every((key) => fields.includes(key) || identity[key] === undefined),
  )

export function checkServerName(name: unknown, field = "name"): string {
  if (typeof name === "string" && /^[^/*\p{Cc}\p{Cs}]{1,60}$/u.test(name)) return name
  throw new InvalidInput(field, "must be 1 to 60 characters, without /, * or control characters.")
}

export function identify(server: ServerDescription): Identity {
  if (!isObject(server))
    throw new InvalidInput("The server", "must be an object, such as { command, args } or { url }.")
  const { parts, name } = describe(server)
  return {
    id: digest(canonical(parts, "identity")),
    name:
      server.name === undefined
        ? name.replace(/[^\p{L}\p{N}.:_-]+/gu, "-").slice(0, 60) || "server"
        : checkServerName(server.name),
  }
}
