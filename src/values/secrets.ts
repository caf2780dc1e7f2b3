// What counts as a secret in stored arguments.

export const MASK = "[redacted]"

const secretName =
  /pass(word|wd|phrase|code)|secret|credential|authorization|cookie|token(?!s|iz|count|limit)|(api|access|private|signing|encryption|license|session|auth)key|connectionstring|cardnumber|^(auth|pass|pwd|pin|otp|jwt|bearer|dsn|cvv|cvc|ssn|sig|signature)$/

/** `api_key`, `apiKey` and `X-API-Key` are one name. */
const plain = (name: string): string => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "")

export function isSecretName(name: string, redact: ReadonlyArray<string | number>): boolean {
  const field = plain(name)
  return (
    secretName.test(field) ||
    redact.some((extra) => typeof extra === "string" && plain(extra.slice(extra.lastIndexOf(".") + 1)) === field)
  )
}

/** `tokens` may be a count or a list of credentials, so under such a name only text is secret. */
export const holdsSecretText = (name: string): boolean => /tokens/i.test(name)

/** Secrets that are recognisable inside a string: a URL's password or query parameter, and a bearer token. */
export const maskText = (text: string): string =>
  !/[@=]|bearer/i.test(text)
    ? text
    : text
        .replace(/(:\/\/[^\s/:@]{0,256}:)[^\s/]{1,1024}@/g, `$1${MASK}@`)
        .replace(/\b(Bearer) [\w.~+/=-]{8,}/gi, `$1 ${MASK}`)
        .replace(/([?&])([\w.-]{1,64})=[^\s&#"']+/g, (all, mark: string, name: string) =>
          name === "key" || isSecretName(name, []) ? `${mark}${name}=${MASK}` : all,
        )
