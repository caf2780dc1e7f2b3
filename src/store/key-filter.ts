// Which keys the per-call cache certainly lacks, so that a task of quick steps need not ask about each of them.
//
// One bit stands for all the keys that start alike. A set bit costs a look-up, and a bit that is wrongly clear costs a
// live call: no result is ever served on the filter's word. The store's keys are read once, a page at a time, and each
// task that opens to record then brings the news since the last. All of that is paid for by misses in quick
// succession, so an engine whose tools are slow, or that makes few calls, never builds a filter.
import { performance } from "node:perf_hooks"
import { MINUTE } from "../values/limits.ts"
import { FIELD } from "./wire.ts"

/** A key's print is its first few hexadecimal digits, here and in `reprise._keys`. */
const PRINT_LENGTH = 7
const BITS = 2 ** 25
/** With more keys than this, over a tenth of the new ones would pass for known. */
const CAPACITY = BITS / 8
/** How long the news is trusted. What another process publishes after a task has opened may go unseen for this long. */
const TRUST_MS = 20
/** Well within the time for which the store keeps its publications. */
const IDLE_MS = MINUTE
const MISSES_TO_START = 64
/** After the store has proved to hold too many keys. Finding that out takes a fiftieth as many. */
const MISSES_TO_RETRY = 1_000_000
const MISSES_PER_PAGE = 16
const KEYS_PER_PAGE = 4096
/** A snapshot after which nothing has happened. */
const NO_NEWS = "9223372036854775807:9223372036854775807:"

interface Known {
  readonly bits: Uint8Array
  count: number
  /** The last key that was read, until all have been. */
  after: string | undefined
  /** The snapshot up to which the news has been heard. */
  seen: string
  /** In this process's time: when the latest news was asked for, and when it came. */
  askedAt: number
  heardAt: number
}

/** A question for the news, and where its answer goes. */
export interface Inquiry {
  readonly seen: string
  readonly hear: (news: string) => void
}

function bitOf(text: string, from = 0): number {
  let print = 0
  for (let index = from; index < from + PRINT_LENGTH; index++) {
    const digit = text.charCodeAt(index)
    print = (print << 4) | ((digit & 15) + (digit >> 6) * 9)
  }
  return print % BITS
}

const isSet = ({ bits }: Known, bit: number): boolean => ((bits[bit >> 3] ?? 0) & (1 << (bit & 7))) !== 0

function setAll(known: Known, prints: string): void {
  for (let from = 0; from < prints.length; from += PRINT_LENGTH) {
    const bit = bitOf(prints, from)
    if (isSet(known, bit)) continue
    known.bits[bit >> 3] = (known.bits[bit >> 3] ?? 0) | (1 << (bit & 7))
    known.count++
  }
}

export class KeyFilter {
  /** Answers with the news since `seen`, and the page of keys above `after`. */
  private readonly read: (seen: string, after: string, size: number) => Promise<readonly [string, string]>
  private known: Known | undefined
  private misses = 0
  private missedAt = 0
  private isReading = false

  constructor(read: KeyFilter["read"]) {
    this.read = read
  }

  /** True only if the key was not there at `since`, in this process's time, nor at a later moment just now. */
  lacks(key: string, since: number): boolean {
    const { known } = this
    if (!known || known.after !== undefined || known.askedAt < since) return false
    const now = performance.now()
    if (now - known.heardAt >= TRUST_MS || isSet(known, bitOf(key))) return false
    this.missedAt = now
    return true
  }

  /** Notes the keys that this engine is publishing, and gives the prints by which others will hear of them. */
  publish(keys: readonly string[]): string {
    const prints = keys.map((key) => key.slice(0, PRINT_LENGTH)).join("")
    if (this.known) setAll(this.known, prints)
    return prints
  }

  /** For a statement that is about to be sent, and can bring the news. */
  inquiry(): Inquiry | undefined {
    const known = this.current()
    return known && known.after === undefined ? this.inquiryOf(known) : undefined
  }

  /** A look-up that was sent at `askedAt` has found nothing. Gives the work that this has earned, if any. */
  missed(askedAt: number): Promise<void> | undefined {
    const isQuick = askedAt - this.missedAt < TRUST_MS
    this.missedAt = performance.now()
    if (!isQuick || this.isReading) return undefined
    const known = this.current()
    const isWhole = known !== undefined && known.after === undefined
    if (isWhole ? askedAt - known.heardAt < TRUST_MS : ++this.misses < (known ? MISSES_PER_PAGE : MISSES_TO_START))
      return undefined
    this.misses = 0
    this.isReading = true
    this.known ??= { bits: new Uint8Array(BITS / 8), count: 0, after: "", seen: NO_NEWS, askedAt: 0, heardAt: askedAt }
    return this.catchUp(this.known).finally(() => {
      this.isReading = false
      this.missedAt = performance.now()
    })
  }

  private current(): Known | undefined {
    if (this.known && performance.now() - this.known.heardAt > IDLE_MS) this.known = undefined
    return this.known
  }

  private inquiryOf(known: Known): Inquiry {
    const askedAt = performance.now()
    const hear = (news: string) => {
      const [seen = "", prints = ""] = news.split(FIELD)
      // Starting again also clears the bits of the keys that have been pruned.
      if (prints.includes("*") || known.count > CAPACITY) {
        if (this.known !== known) return
        this.known = undefined
        if (known.count > CAPACITY && known.after !== undefined) this.misses = -MISSES_TO_RETRY
        return
      }
      setAll(known, prints)
      if (askedAt > known.askedAt) Object.assign(known, { seen, askedAt, heardAt: performance.now() })
    }
    return { seen: known.seen, hear }
  }

  private async catchUp(known: Known): Promise<void> {
    const { seen, hear } = this.inquiryOf(known)
    const [news, page] = await this.read(seen, known.after ?? "", known.after === undefined ? 0 : KEYS_PER_PAGE)
    const [prints = "", last] = page.split(FIELD)
    setAll(known, prints)
    known.after = prints.length < KEYS_PER_PAGE * PRINT_LENGTH ? undefined : last
    hear(news)
  }
}
