// The client of an HHEM sidecar. docs/compression.md has the protocol, and examples/hhem-sidecar a server.

import { serviceUrl, whyFetchFailed } from "../values/endpoint.ts"
import { InvalidInput } from "../values/errors.ts"
import { checkOptions } from "../values/options.ts"
import type { Scorer } from "./scorer.ts"

export interface HhemOptions {
  /** The whole address of the endpoint, such as `http://127.0.0.1:8642/score`. */
  readonly url: string | URL
  readonly headers?: Readonly<Record<string, string>> | undefined
  /** For each request of up to 16 pairs. Default 60,000. */
  readonly timeoutMs?: number | undefined
}

export function hhemScorer(options: HhemOptions): Scorer {
  checkOptions(options, "hhemScorer()", new Set(["url", "headers", "timeoutMs"]))
  const { url, headers, timeoutMs = 60_000 } = options
  const endpoint = serviceUrl(url)
  if (!endpoint) {
    throw new InvalidInput(
      "url",
      'must be given as in hhemScorer({ url: "http://127.0.0.1:8642/score" }). Put any credentials in headers.',
    )
  }
  return {
    // The id reaches results and logs, so it leaves out the query, which may hold a key.
    id: endpoint.origin + endpoint.pathname,
    async score(pairs) {
      const response = await fetch(endpoint, {
        method: "POST",
        headers: { "content-type": "application/json", ...headers },
        body: JSON.stringify({ pairs }),
        // The texts go to the address that the user named and nowhere else.
        redirect: "error",
        signal: AbortSignal.timeout(timeoutMs),
      }).catch((error: Error) => {
        throw new Error(whyFetchFailed(error))
      })
      const body = await response.text()
      if (!response.ok) throw new Error(`it answered HTTP ${response.status}: ${body.slice(0, 200)}`)
      const scores = (JSON.parse(body) as { scores?: unknown } | null)?.scores
      if (!Array.isArray(scores)) throw new Error('its answer has no "scores" array')
      return scores as (number | null)[]
    },
  }
}
