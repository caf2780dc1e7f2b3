// The moment at which a request was sent. What its answer allows the client to do without asking again lasts for a time
// from then, and ends early with any write of this client.
import { performance } from "node:perf_hooks"

export class Moment {
  readonly #client: { readonly writes: number }
  readonly #writes: number
  readonly #at = performance.now()

  constructor(client: { readonly writes: number }) {
    this.#client = client
    this.#writes = client.writes
  }

  /** No write of this client has started or ended since. */
  get hasNoWriteSince(): boolean {
    return this.#client.writes === this.#writes
  }

  /** Less than `ms` have passed since, and no write of this client has started or ended. */
  isWithin(ms: number): boolean {
    return this.hasNoWriteSince && performance.now() - this.#at < ms
  }
}
