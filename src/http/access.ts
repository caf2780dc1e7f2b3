// Who may make requests. This checks the bearer token, and the Host and Origin headers, which a web page cannot forge.
import { hash } from "node:crypto"
import { isIP } from "node:net"
import { InvalidInput } from "../values/errors.ts"
import { checkName } from "../values/text.ts"
import { Refusal } from "./problem.ts"

/** What a token allows. */
export interface Grant {
  /** The only namespace that the token reaches. Undefined: all of them. */
  readonly namespace: string | undefined
  readonly isReadOnly: boolean
}

export interface Token extends Grant {
  readonly secret: string
}

/** Parses `SECRET[,read-only][,namespace=NAME]`. Its errors never quote the text, since any part of it may be a secret. */
export function parseToken(spec: string, defaults: Grant): Token {
  const [secret = "", ...limits] = spec.split(",").map((part) => part.trim())
  if (!/^[!-~]+$/.test(secret)) throw new InvalidInput("A token", "must be printable ASCII without spaces.")
  // "SECRET read-only" with a space would otherwise be two unlimited tokens, one of them with the secret "read-only".
  if (/(^|[;:|&])(read(-?only)?$|namespace[=:])/i.test(secret))
    throw new InvalidInput("A token's limits", "must follow its secret after commas: SECRET,read-only,namespace=NAME.")
  if (limits.filter((limit) => /^namespace/i.test(limit)).length > 1)
    throw new InvalidInput("A token", "can have only one namespace. Give each namespace a token of its own.")
  let { namespace, isReadOnly } = defaults
  for (const limit of limits) {
    const named = /^namespace\s*=\s*(.*)$/i.exec(limit)
    if (named) namespace = checkName(named[1], "A token's namespace")
    else if (/^read(-?only)?$/i.test(limit)) isReadOnly = true
    else throw new InvalidInput("A token", "must have the form SECRET[,read-only][,namespace=NAME].")
  }
  return { secret, namespace, isReadOnly }
}

/** Tokens are found by their digest, so the time that a comparison takes tells nothing about them. */
export function authenticator(tokens: readonly Token[]): (authorization: string | null) => Grant {
  const grants = new Map(tokens.map(({ secret, ...grant }) => [hash("sha256", secret), grant]))
  if (grants.size < tokens.length) throw new InvalidInput("A token", "is given twice. Give each its own secret.")
  return (authorization) => {
    const secret = /^Bearer +(\S+)$/i.exec(authorization ?? "")?.[1]
    const grant = secret && grants.get(hash("sha256", secret))
    if (grant) return grant
    throw new Refusal("Unauthorized", "Send the server's token in the header `Authorization: Bearer TOKEN`.")
  }
}

/** The namespace that a request acts in: the one that it names, else its token's. */
export function namespaceFor(grant: Grant, asked: string | undefined): string | undefined {
  if (asked === undefined) return grant.namespace
  if (grant.namespace === undefined || asked === grant.namespace) return checkName(asked, "namespace")
  throw new Refusal("Forbidden", `This token is limited to the namespace "${grant.namespace}".`)
}

/**
 * A page on another site can reach a local server in two ways: by pointing its own DNS name at it, or by a cross-origin
 * request. So the Host must be an address, localhost or an allowed name, and the Origin must be the server's own.
 */
export function originGuard(allowedHosts: readonly string[]): (headers: Headers) => void {
  const names = new Set(allowedHosts.map((host) => URL.parse(host.includes("://") ? host : `http://${host}`)?.hostname))
  names.delete(undefined)
  return (headers) => {
    const host = URL.parse(`http://${headers.get("host") ?? ""}`)
    const name = host?.hostname ?? ""
    if (!(name === "localhost" || names.has(name) || isIP(name.replace(/^\[|\]$/g, ""))))
      throw new Refusal("Forbidden", "The server does not answer to this host name. Start it with --allow-host NAME.")
    const origin = headers.get("origin")
    if (origin === null) return
    const page = URL.parse(origin)
    if (!page || !(page.host === host?.host || (names.has(page.hostname) && page.port === "")))
      throw new Refusal("Forbidden", "Pages of other origins may not call this server.")
  }
}
