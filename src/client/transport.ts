// One request and its answer. Node's own client is the default, since `fetch` costs several times the CPU per request.
import * as http from "node:http"
import * as https from "node:https"
import { SECOND } from "../values/limits.ts"

export interface Outgoing {
  readonly method: "GET" | "POST"
  readonly headers: Record<string, string>
  readonly body?: string
  readonly signal?: AbortSignal | undefined
}

interface Reply {
  readonly status: number
  readonly type: string | null | undefined
  readonly text: string
}

/** Follows no redirect, which would carry the token and the arguments elsewhere. */
export type Transport = (url: string, outgoing: Outgoing) => Promise<Reply>

/** For requests that no heartbeat watches over. */
const SILENCE_MS = 300 * SECOND

export const overNode: Transport = (url, { body, ...options }) =>
  new Promise((resolve, reject) => {
    const request = (url.startsWith("https:") ? https : http).request(url, options, (response) => {
      const { statusCode: status = 0, headers } = response
      let text = ""
      response.setEncoding("utf8").on("error", reject)
      response.on("data", (chunk: string) => (text += chunk))
      response.on("end", () => resolve({ status, type: headers["content-type"], text }))
    })
    if (!options.signal) request.setTimeout(SILENCE_MS, () => request.destroy(new Error("timed out")))
    request.on("error", reject).end(body)
  })

export const overFetch =
  (send: typeof fetch): Transport =>
  async (url, outgoing) => {
    const response = await send(url, { ...outgoing, redirect: "error" })
    return { status: response.status, type: response.headers.get("content-type"), text: await response.text() }
  }
