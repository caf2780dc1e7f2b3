// Which names hold secrets. secrets.ts finds them inside text.
export const MASK = "[redacted]"

/** `api_key`, `apiKey` and `X-API-Key` are one name. */
export const plainName = (name: string): string => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "")

/**
 * A coarse test, which also takes `secretary` for a secret. It must never change, because it is part of stored
 * formats: the label of a task key, and the name and identity of an MCP server.
 */
export const resemblesSecretName = (name: string): boolean =>
  /pass(word|wd|phrase|code)|secret|credential|authorization|cookie|token(?!s|iz|count|limit)|(api|access|private|signing|encryption|license|session|auth)key|connectionstring|cardnumber|^(auth|pass|pwd|pin|otp|jwt|bearer|dsn|cvv|cvc|ssn|sig|signature)$/.test(
    plainName(name),
  )

const MORE_SECRETS =
  /(account|master|subscription|functions)key|clientassertion|codeverifier|(pwd|jwt|totp|dsn|cvv|cvc)$|(db|user|admin|root|smtp|mail|ftp|proxy)(pass|pin|otp|ssn)$/

/** Words that only contain a secret's name, and names of a fact about a secret, such as `tokenUsage`. */
const HARMLESS = new RegExp(
  [
    "secret(ar|ion)|credential(ing|ed)|tokeni[sz]|cookiecutter",
    "(page|next|continuation|pagination|per|^max|^min|first|^eos|^bos|^pad|^stop)token$",
    "(token|authorization)(url|uri|endpoint)$",
    "(token|secret|password|credential|authorization|cookie|key)s?" +
      "(usage|used|counts?|limits?|budget|cost|price|balance|symbol|type|name|file|status|policy|consent|required|enabled|" +
      "(min|max)?length|size|ttl|expiry|expiration|expires(at|in)?|(changed|created|updated)at)$",
  ].join("|"),
  "g",
)

function isSecretPart(name: string): boolean {
  const plain = plainName(name)
  const rest = plain.replace(HARMLESS, "0")
  return resemblesSecretName(rest) || MORE_SECRETS.test(rest)
}

/** The parts of a nested name, such as `card[cvc]` or `user.pin`. */
const partsOf = (name: string): string[] => (/[.[]/.test(name) ? name.split(/[.[\]]+/).filter(Boolean) : [])

export type Redact = ReadonlyArray<string | number>

/** Whether the user's `redact` option names it. */
export function isRedacted(name: string, redact: Redact): boolean {
  if (redact.length === 0) return false
  const names = [name, ...partsOf(name)].map(plainName)
  return redact.some(
    (extra) => typeof extra === "string" && names.includes(plainName(extra.slice(extra.lastIndexOf(".") + 1))),
  )
}

export const isSecretName = (name: string, redact: Redact = []): boolean =>
  isSecretPart(name) || partsOf(name).some(isSecretPart) || isRedacted(name, redact)

/** A field named `tokens` may be a count or a list of credentials. Under such a name, text is masked and numbers are not. */
export const holdsSecretText = (name: string): boolean =>
  /tokens/i.test(name) && plainName(name).replace(HARMLESS, "0").includes("tokens")
