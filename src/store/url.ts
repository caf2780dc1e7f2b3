// A database URL, read as psql, `pg` and Prisma read it. Where they disagree, the stricter check of the server wins.
import { existsSync, readFileSync } from "node:fs"
import { isIP } from "node:net"
import { homedir } from "node:os"
import { join } from "node:path"
import type { ConnectionOptions, SecureVersion } from "node:tls"
import { InvalidInput } from "../values/errors.ts"
import { MINUTE, SECOND } from "../values/limits.ts"
import { codeOf } from "./driver.ts"

export interface Tls {
  /** What the server's certificate must prove. `name` includes `issuer`. */
  readonly check: "none" | "issuer" | "name"
  /** Whether to connect without TLS if the server does not offer it. */
  readonly isOptional: boolean
  /** The client's PKCS#12 file, in base64. */
  readonly pfx: string | undefined
  readonly options: ConnectionOptions
}

export interface Server {
  /** With only the settings that the driver understands. */
  readonly url: string
  readonly tls: Tls | undefined
  readonly connectMs: number | undefined
}

/** What the driver reads from a URL itself, or hands to the server. */
const FOR_THE_DRIVER = new Set(
  `host port user password dbname target_session_attrs channel_binding require_auth sslnegotiation application_name
  options role synchronous_commit statement_timeout lock_timeout idle_in_transaction_session_timeout`.split(/\s+/),
)

/** What is read here. Any other setting belongs to another client, such as Prisma's `schema`, and is ignored. */
const READ_HERE = /^(ssl.*|requiressl|requirepeer|gssencmode|service|hostaddr|connect_timeout)$/

/** Any other name that starts with `ssl` is refused, because it may be a misspelt demand to check the server. */
const TLS_SETTING =
  /^ssl(|mode|accept|rootcert|cert|certmode|key|password|identity|crl|negotiation|sni|compression|factory|keylogfile|_(min|max)_protocol_version)$/

/** Each mode's check of the server, and what `pg` calls the modes in `ssl=`. */
const CHECKS = new Map<string, Tls["check"] | "off">([
  ...["disable", "false", "0"].map((mode) => [mode, "off"] as const),
  ...["allow", "prefer", "require", "no-verify"].map((mode) => [mode, "none"] as const),
  ["verify-ca", "issuer"],
  ...["verify-full", "true", "1"].map((mode) => [mode, "name"] as const),
])

/** For `connect_timeout=0`, which asks for no limit. */
const LONGEST_CONNECT_MS = 10 * MINUTE

const unusable = (problem: string) => new InvalidInput("The database URL", problem)

export const malformedUrl = (code = "malformed"): InvalidInput =>
  unusable(
    `cannot be used (${code}). Write it as postgres://user:password@host:5432/database, with special characters percent-encoded.`,
  )

function split(url: string): { base: string; settings: Map<string, string> } {
  const [, base = "", query] = /^([^?]*)\??([^#]*)/s.exec(url) ?? []
  const given = Array.from(new URLSearchParams(query), ([name, value]) => [name.toLowerCase(), value] as const)
  return { base, settings: new Map(given.filter(([, value]) => value !== "")) }
}

function withSettings(base: string, settings: Map<string, string>, keep: (name: string) => boolean): string {
  const query = new URLSearchParams([...settings].filter(([name]) => keep(name))).toString()
  return query ? `${base}?${query}` : base
}

/** The URL without the settings that make no difference to Reprise. */
export function checkUrl(url: string): string {
  if (!/^postgres(ql)?:\/\//i.test(url))
    throw unusable(
      "must start with postgres://. If DATABASE_URL belongs to another database, set REPRISE_DATABASE_URL.",
    )
  // The driver would take part of such a password for a host, and then name it in its errors.
  if (/^[^/]*\/\/[^/?#@]*:[^/?#@]*[/?#][^=]*@/.test(url)) throw malformedUrl()
  const { base, settings } = split(url)
  return withSettings(base, settings, (name) => FOR_THE_DRIVER.has(name) || READ_HERE.test(name))
}

function refuseUnsupported(settings: Map<string, string>): void {
  for (const [name, value] of settings) {
    const isUnsupported =
      name === "service" ||
      name === "requirepeer" ||
      (value === "require" && (name === "gssencmode" || name === "sslcertmode")) ||
      (name === "sslaccept" && value !== "strict" && value !== "accept_invalid_certs") ||
      (name.startsWith("ssl") && !TLS_SETTING.test(name))
    if (isUnsupported)
      throw unusable(`has a setting "${name}" that Reprise cannot honour. Check its spelling and value, or remove it.`)
  }
}

/** Prisma looks for a relative path in the folder of its schema. */
function fileOf(setting: string, path: string | undefined, encoding: BufferEncoding = "utf8"): string | undefined {
  if (path === undefined) return undefined
  try {
    return readFileSync([path, join("prisma", path)].find(existsSync) ?? path, encoding)
  } catch (error) {
    throw unusable(`has a ${setting} that cannot be read (${codeOf(error)}: ${path}).`)
  }
}

function inPsqlFolder(name: string): string | undefined {
  const path = join(process.env.HOME ?? homedir(), ".postgresql", name)
  return existsSync(path) ? path : undefined
}

function tlsOf(settings: Map<string, string>): Tls | undefined {
  /** As in psql, a variable such as PGSSLMODE stands in for a setting that the URL leaves out. */
  const setting = (name: string) => settings.get(name) ?? (process.env[`PG${name.toUpperCase()}`] || undefined)
  const legacy = settings.get("requiressl") === "1" ? "require" : undefined
  const mode = settings.get("sslmode") ?? settings.get("ssl") ?? legacy ?? setting("sslmode") ?? setting("ssl")
  const asked = CHECKS.get(mode?.toLowerCase() ?? "prefer")
  if (!asked) throw unusable(`has an unknown sslmode. Use disable, prefer, require, verify-ca or verify-full.`)
  if (asked === "off") return undefined

  const key = fileOf("sslkey", setting("sslkey") ?? inPsqlFolder("postgresql.key"))
  const cert = fileOf("sslcert", setting("sslcert") ?? (key && inPsqlFolder("postgresql.crt")))
  const isPreferred = /^(allow|prefer)$/i.test(mode ?? "prefer")
  const root =
    (isPreferred ? settings.get("sslrootcert") : setting("sslrootcert")) ??
    (asked === "none" ? undefined : inPsqlFolder("root.crt"))
  // Without a key, `sslcert` cannot be the client's. It is then Prisma's name for the server's issuer.
  const ca = root === "system" ? undefined : (fileOf("sslrootcert", root) ?? (key ? undefined : cert))

  const accept = settings.get("sslaccept")
  const isWaived = asked === "none" && (mode === "no-verify" || accept === "accept_invalid_certs")
  // Anyone can get a certificate from a public issuer, so without an issuer of our own the name must match too.
  const mustMatchName = asked === "name" || accept === "strict" || root === "system" || (asked === "issuer" && !ca)
  const check = mustMatchName ? "name" : ca && !isWaived ? "issuer" : "none"
  return {
    check,
    isOptional: check === "none" && isPreferred,
    pfx: fileOf("sslidentity", settings.get("sslidentity"), "base64"),
    options: {
      ca,
      key,
      cert: key && cert,
      crl: fileOf("sslcrl", setting("sslcrl")),
      passphrase: settings.get("sslpassword"),
      minVersion: settings.get("ssl_min_protocol_version") as SecureVersion | undefined,
      maxVersion: settings.get("ssl_max_protocol_version") as SecureVersion | undefined,
    },
  }
}

function connectTimeoutOf(seconds: string | undefined): number | undefined {
  if (!seconds) return undefined
  if (!Number.isFinite(Number(seconds))) throw unusable("has a connect_timeout that is not a number of seconds.")
  return Number(seconds) > 0 ? Math.min(Number(seconds) * SECOND, LONGEST_CONNECT_MS) : LONGEST_CONNECT_MS
}

/** Reads the files that the URL names. */
export function serverAt(url: string): Server {
  const { base, settings } = split(url)
  refuseUnsupported(settings)
  const [, named, port] = /\/\/(?:[^/]*@)?([^/]*?)(?::(\d+))?(?:\/|$)/.exec(base) ?? []
  const host = settings.get("host") ?? (named || process.env.PGHOST || "")
  const address = settings.get("hostaddr")
  // psql uses no TLS on a local socket, whatever the URL says.
  const tls = !address && /^(\/|%2f)/i.test(host) ? undefined : tlsOf(settings)
  if (address) settings.set("host", address)
  if (address && tls && host && !isIP(host)) tls.options.servername = host
  // The driver would drop the URL's port along with its host.
  if (port && settings.has("host") && !settings.has("port")) settings.set("port", port)
  if (!settings.has("application_name")) settings.set("application_name", "reprise")
  // A standby may not have heard of a write yet, and would call its results fresh.
  if (!settings.has("target_session_attrs")) settings.set("target_session_attrs", "primary")
  return {
    url: withSettings(base, settings, (name) => FOR_THE_DRIVER.has(name)),
    tls,
    connectMs: connectTimeoutOf(settings.get("connect_timeout") ?? process.env.PGCONNECT_TIMEOUT),
  }
}
