// Secrets inside text: a URL, a form body, a connection string, or an error's message that quotes any of them.
// The text is taken apart into names and values, each name is decoded and judged like a field's, and only the secret
// values are replaced. Everything else stays as it was written. Each pass takes time in proportion to the text.
import { unescape } from "node:querystring"
import { holdsSecretText, isRedacted, isSecretName, MASK, plainName, type Redact } from "./secret-names.ts"

export { isSecretName, MASK }

/** How deep percent-encoded text inside percent-encoded text is searched. */
const MAX_ENCODINGS = 3
/** A user name or a `code` of this length is a token. */
const TOKEN_LENGTH = 20

/** A URL's password, and a token that stands in place of its user. `rest` is what follows `//`. */
function maskUser(rest: string): string {
  const authority = /^[^/?#]*/.exec(rest)?.[0] ?? ""
  // People leave `/`, `?` and `#` unencoded in passwords, which shows as a port that is no number.
  const hasRawPassword = /^[^@[]*:(?![\d,]*$)/.test(authority) && !/:\d+,/.test(authority)
  const at = (authority.includes("@") || !hasRawPassword ? authority : rest).lastIndexOf("@")
  if (at === -1) return rest
  const colon = rest.slice(0, at).indexOf(":")
  const user = rest.slice(0, colon === -1 ? at : colon)
  const hasPassword = colon !== -1 && colon + 1 < at
  const isToken = user.length >= TOKEN_LENGTH && /^[\w-]+$/.test(user) && /\d|[a-z][A-Z]/.test(user)
  return (isToken ? MASK : user) + (hasPassword ? `:${MASK}` : rest.slice(user.length, at)) + rest.slice(at)
}

const maskUsers = (text: string): string =>
  text.includes("@") ? text.replace(/(?<=:\/\/|^\/\/)(?:[^\s:]|:(?!\/\/)){1,4096}/g, maskUser) : text

/**
 * What stands between a name and its value: `=`, `:`, or the space after a command's `--flag`. The name, which may be in quotes, is
 * read backwards from there, so that plain prose costs next to nothing.
 */
const SEPARATOR =
  /(?:=>|=(?!=)|:(?!\/\/|:)) ?(?<=(([\p{L}\p{N}_%.[\]+-]{1,200})(\\{0,7}["'])?( ?(?:=>|=|:) ?)))|(--[\w-]{1,60}) (?!-)/gu
const QUOTE = /\\{0,7}["']/y
const SCHEME = /(?:Basic|Bearer|Digest|Token|Negotiate) +/iy
/** Names that hold a secret in a query, although a field of that name seldom does. */
const IN_QUERIES = /^(key|jsessionid|phpsessid)$|signature$/
/** Unlike `token` or `auth`, these names seldom start a clause, as in "invalid token: it has expired". */
const UNMISTAKABLE = /(password|passwd|passphrase|secret|authorization|cookie|key)$/

function matchAt(pattern: RegExp, text: string, at: number): string {
  pattern.lastIndex = at
  return pattern.exec(text)?.[0] ?? ""
}

function closingQuote(text: string, quote: string, from: number): number {
  let at = text.indexOf(quote, from)
  while (at !== -1 && text[at - 1] === "\\") at = text.indexOf(quote, at + 1)
  return at === -1 ? text.length : at
}

/** A value without quotes. `before` is the character before its name. */
function bareValue(text: string, start: number, before: string | undefined, isForm: boolean): string {
  if (isForm) return matchAt(/[^&\r\n]*/y, text, start)
  // The sentence around it may close a quote or a bracket, and a semicolon may start a connection string's next setting.
  return before === "?" || before === "&"
    ? matchAt(/\S*?(?=[&#]|[\\')},;]{0,8}(?:[\s"]|$))/y, text, start)
    : matchAt(/\S*?(?=&|;[\w ]{1,40}=|[\\')},;]{0,8}(?:[\s"]|$))/y, text, start)
}

/** The start and end of the secret value that follows a name, if there is one. */
function secretAfter(found: RegExpExecArray, redact: Redact, isForm: boolean): [number, number] | undefined {
  const { input: text } = found
  const [matched, whole = matched, written = matched, nameQuote, separator = " "] = found
  let start = found.index + matched.length
  const name = unescape(written.replaceAll("+", " "))
  const before = text[start - whole.length - 1]
  const isInQuery = separator === "=" && /^[?&#;]$/.test(before ?? "")
  const plain = plainName(name)
  const isNamed = isSecretName(name, redact) || (isInQuery && IN_QUERIES.test(plain))
  const isText = holdsSecretText(name)
  if (!isNamed && !isText && !(isInQuery && plain === "code")) return undefined

  const quote = matchAt(QUOTE, text, start)
  if (quote && !isForm) return [start + quote.length, closingQuote(text, quote, start + quote.length)]
  // With spaces around it and no quotes, `=` is code, as in `where password = $1`.
  if (/ =|= /.test(separator) || text[start] === "{") return undefined
  if (separator.includes(":") && !nameQuote && !separator.endsWith(" ") && /[:/]/.test(before ?? "")) return undefined
  start += matchAt(SCHEME, text, start).length
  const list = nameQuote ? matchAt(/\[(?:[^[\]]|\[redacted\]){0,4096}\]/y, text, start) : ""
  if (list) return /["']/.test(list) && !list.includes(MASK) ? [start, start + list.length] : undefined
  const value =
    (separator === ": " && plain.endsWith("cookie") ? matchAt(/[^\r\n"']*/y, text, start) : "") ||
    (nameQuote ? matchAt(/[^\s,}[]*/y, text, start) : bareValue(text, start, before, isForm))
  if (value === "") return undefined
  const end = start + value.length
  if (isRedacted(name, redact)) return [start, end]
  const isHarmless =
    /^(true|false|null|none|undefined)$/i.test(value) ||
    (!isNamed && (isText ? /^[\d.]+$/.test(value) : value.length < TOKEN_LENGTH)) ||
    (separator.includes(":") && !nameQuote && (!isNamed || !UNMISTAKABLE.test(plain)) && /^\D{0,15}$/.test(value))
  return isHarmless ? undefined : [start, end]
}

function maskValues(text: string, redact: Redact): string {
  if (!/[=:]|--/.test(text)) return text
  const isForm = /^[^\s=?/&]+=[^\s&]*&[^\s=&]+=/.test(text)
  const separators = new RegExp(SEPARATOR)
  let masked = ""
  let copied = 0
  for (let found = separators.exec(text); found; found = separators.exec(text)) {
    const [start, end] = secretAfter(found, redact, isForm && found[4] === "=") ?? []
    if (start === undefined || end === undefined || start === end) continue
    masked += text.slice(copied, start) + MASK
    separators.lastIndex = copied = end
  }
  return masked + text.slice(copied)
}

/** A field of a multipart form has its name in a header, and its value below. */
const maskParts = (text: string, redact: Redact): string =>
  text.replace(
    /(form-data; name="([^"\r\n]{1,200})"(?:\r?\n[^\r\n]{1,200}){0,3}\r?\n\r?\n)[^\r\n]+/gi,
    (all, head: string, name: string) => (isSecretName(name, redact) ? head + MASK : all),
  )

/** A bearer token, a JSON Web Token, and the keys of well-known services, which say by their start what they are. */
const TOKEN =
  /\b(?:([Bb]earer |BEARER )[\w.~+/=-]{8,}|(?<!-)(?:(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|xox[abps]-)[\w-]{20,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*))/g

/** Such as a URL in a `redirect` parameter, or JSON in a form's field. */
function maskEncoded(encoded: string, redact: Redact, depth: number): string {
  if (!/%(3[ad]|25)/i.test(encoded)) return encoded
  const decoded = unescape(encoded.replaceAll("+", " "))
  const masked = maskAll(decoded, redact, depth + 1)
  if (masked === decoded) return encoded
  const encode = (piece: string) => new URLSearchParams({ "": piece }).toString().slice(1)
  const again = masked.split(MASK).map(encode).join(MASK)
  return encoded.includes("/") ? again.replaceAll("%2F", "/") : again
}

function maskAll(text: string, redact: Redact, depth: number): string {
  const masked = maskValues(maskParts(maskUsers(text), redact), redact).replace(TOKEN, `$1${MASK}`)
  return depth < MAX_ENCODINGS && masked.includes("%")
    ? masked.replace(/[^\s&="':?#]+/g, (run) => maskEncoded(run, redact, depth))
    : masked
}

/** `redact` holds more names that count as secret. */
export const maskTextWith = (text: string, redact: Redact): string =>
  /[=:%_-]|bearer|eyJ/i.test(text) ? maskAll(text, redact, 0) : text

/** Any text with its secrets masked, such as an error's message. */
export const maskText = (text: string): string => maskTextWith(text, [])
