// Numbers, times and values as people read them.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 })
const digits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 })
const relative = new Intl.RelativeTimeFormat("en", { numeric: "always" })

export const count = (value: number): string =>
  value < 1e5 ? Math.round(value).toLocaleString("en") : compact.format(value)
export const percent = (share: number | null): string => (share === null ? "–" : `${digits.format(share * 100)}%`)
export { counted } from "../values/labels.ts"

export function duration(ms: number | null): string {
  if (ms === null) return "–"
  const size = Math.abs(ms)
  if (size < 1) return `${Number(ms.toFixed(2))} ms`
  const [unit, name] =
    size < 1000 ? [1, "ms"] : size < 60_000 ? [1000, "s"] : size < 3.6e6 ? [60_000, "min"] : [3.6e6, "h"]
  return `${digits.format(ms / unit)} ${name}`
}

export const bytes = (n: number): string =>
  n < 1000 ? `${n} B` : n < 1e6 ? `${digits.format(n / 1e3)} kB` : `${digits.format(n / 1e6)} MB`

// Swedish writes a date as ISO does.
const clock = new Intl.DateTimeFormat("sv", { dateStyle: "short", timeStyle: "medium" })
const zone = new Intl.DateTimeFormat("en", { timeZoneName: "short" })

/** In the reader's time zone, which it names. */
export function exactly(iso: string): string {
  const date = new Date(iso)
  return `${clock.format(date)} ${zone.formatToParts(date).find(({ type }) => type === "timeZoneName")?.value}`
}

export function fromNow(iso: string): string {
  const seconds = (Date.parse(iso) - Date.now()) / 1000
  const size = Math.abs(seconds)
  if (size < 45) return seconds > 2 ? "in a moment" : "just now"
  if (size > 3e9) return "never"
  const [unit, name] = size < 3570 ? [60, "minute"] : size < 172_800 ? [3600, "hour"] : [86_400, "day"]
  return relative.format(Math.round(seconds / unit), name as Intl.RelativeTimeFormatUnit)
}

/** Control characters and the marks that reorder text are spelt out, so that a value cannot pose as another. */
export const visible = (text: string): string =>
  text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (found) =>
    found === "\n" ? found : `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`,
  )

export function inline(value: unknown, most = 120): string {
  const text = visible(JSON.stringify(value) ?? "")
  return text.length > most ? `${text.slice(0, most)}…` : text
}

export const argumentList = (args: unknown): string =>
  Array.isArray(args) ? args.map((arg) => inline(arg)).join(", ") : inline(args)
