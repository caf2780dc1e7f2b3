// One request and its answer. Node's own client is the default, since `fetch` costs several times the CPU per request.
import * as http from "node:http"
import * as https from "node:https"
import { urlToHttpOptions } from "node:url"

interface Outgoing {
  readonly method: "GET" | "POST"
  /** From the origin on, with the query. */
  readonly path: string
  readonly headers: Record<string, string>
  readonly body: string | undefined
}

export interface Reply {
  readonly status: number
  readonly type: string | null | undefined
  readonly text: string
}

/** Gives a request up. An `AbortSignal` would make each request a tenth slower. */
export type Cancel = () => void

/** It follows no redirect, because that would send the token and the arguments to another server. */
export type Transport = (outgoing: Outgoing) => { readonly reply: Promise<Reply>; readonly cancel: Cancel }

export function overNode(server: URL): Transport {
  const { protocol, hostname, port } = urlToHttpOptions(server)
  const client = protocol === "https:" ? https : http
  return ({ method, path, headers, body }) => {
    const request = client.request({ hostname, port, method, path, headers })
    const reply = new Promise<Reply>((resolve, reject) => {
      request.on("error", reject).on("response", (response) => {
        const { statusCode: status = 0, headers } = response
        let text = ""
        response.setEncoding("utf8").on("error", reject)
        response.on("data", (chunk: string) => (text += chunk))
        response.on("end", () => resolve({ status, type: headers["content-type"], text }))
      })
    })
    request.end(body)
    return { reply, cancel: () => request.destroy(new Error("timed out")) }
  }
}

export function overFetch(server: URL, send: typeof fetch): Transport {
  async function exchange({ path, ...init }: Outgoing, signal: AbortSignal): Promise<Reply> {
    const response = await send(server.origin + path, { ...init, signal, redirect: "error" })
    return { status: response.status, type: response.headers.get("content-type"), text: await response.text() }
  }
  return (outgoing) => {
    const abort = new AbortController()
    return { reply: exchange(outgoing, abort.signal), cancel: () => abort.abort(new Error("timed out")) }
  }
}
