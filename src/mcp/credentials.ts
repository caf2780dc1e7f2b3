// The credentials in a description of a server. The server may echo one in a result, which must then not be stored.
import { MASK, resemblesSecretName } from "../values/secret-names.ts"
import { isUrl, parseUrl, type StdioServer, type UrlServer } from "./identity.ts"

/** Anything shorter is found in ordinary text. */
const SHORTEST = 8

const isSecret = (name: string) =>
  name !== "PWD" && (resemblesSecretName(name) || /(^|[_-])(key|pat|auth)$/i.test(name))

function namedValues(server: StdioServer | UrlServer): Array<readonly [string, string | undefined]> {
  if (isUrl(server)) return [...Object.entries(server.headers ?? {}), ...parseUrl(server.url).searchParams]
  const args = (server.args ?? []).map((arg, index, all) => {
    const [, name, value] = /^([\w-]+)(?:=|: )(.*)$/s.exec(arg) ?? []
    return name ? ([name, value] as const) : ([all[index - 1]?.match(/^-[\w-]+$/)?.[0] ?? "", arg] as const)
  })
  return [...Object.entries(server.env ?? {}), ...args]
}

export const credentialsOf = (server: StdioServer | UrlServer): string[] =>
  namedValues(server)
    .map(([name, value = ""]) =>
      isSecret(name) ? value.replace(/^(Bearer|Basic|Token) /i, "") : (/:\/\/[^/:@]*:([^/@]+)@/.exec(value)?.[1] ?? ""),
    )
    .filter((secret) => secret !== "")

/** Returns a function that masks the server's credentials in JSON text. */
export function credentialMask(server: StdioServer | UrlServer): (json: string) => string {
  const secrets = credentialsOf(server)
    .filter((secret) => secret.length >= SHORTEST)
    .map((secret) => JSON.stringify(secret).slice(1, -1))
    // Tools put JSON inside their text, which escapes it a second time.
    .flatMap((escaped) => [JSON.stringify(escaped).slice(1, -1), escaped])
  const holdsOne = (json: string) => secrets.some((secret) => json.includes(secret))
  const hide = (text: string) => secrets.reduce((rest, secret) => rest.replaceAll(secret, MASK), text)
  const inStrings = (_: string, value: unknown) =>
    typeof value === "string" && holdsOne(JSON.stringify(value))
      ? (JSON.parse(hide(JSON.stringify(value))) as string)
      : value
  return (json) => (holdsOne(json) ? JSON.stringify(JSON.parse(json), inStrings) : json)
}
