// Every response, with the headers that keep a browser from caching, embedding or running it.
import { FastResponse } from "srvx/node"

const always = {
  "cache-control": "no-store",
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cross-origin-resource-policy": "same-origin",
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
}

/** A `FastResponse` is written straight to the socket. A standard `Response` would go through a stream. */
export const reply = (text: string, type = "application/json", status = 200, more?: Record<string, string>): Response =>
  new FastResponse(text, { status, headers: { "content-type": type, ...always, ...more } })
