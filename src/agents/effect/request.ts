// The HTTP request that a provider of `effect/ai` sends. A provider keeps its model, address and settings to itself, so
// this is the only place where they show. Every HTTP client asks `TracerDisabledWhen` just before it sends a request.
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as FetchHttpClient from "effect/http/FetchHttpClient"
import * as HttpClient from "effect/http/HttpClient"
import * as HttpClientRequest from "effect/http/HttpClientRequest"
import * as Option from "effect/Option"
import * as References from "effect/References"
import * as Result from "effect/Result"
import * as Tracer from "effect/Tracer"
import { fingerprint } from "../fingerprint.ts"
import { relevantHeaders, requestHookIn } from "../models/settings.ts"
import { at, isObject, without } from "../shapes.ts"

const CONVERSATION = ["messages", "input", "contents"]

/** Ends the digest of a request that goes through the program's own `fetch`, which may still change it. */
export const THROUGH_OWN_FETCH = "+fetch"

/** A digest of all but the conversation, which holds random ids. Undefined for another request, such as for a token. */
function digestOf(request: HttpClientRequest.HttpClientRequest): string | undefined {
  const { body, headers } = request
  const read = (): unknown => body._tag === "Uint8Array" && JSON.parse(body.text ?? Buffer.from(body.body).toString())
  const json = Result.getOrUndefined(Result.try(read))
  if (!isObject(json) || !CONVERSATION.some((name) => name in json)) return undefined
  const messages = CONVERSATION.flatMap((name) => json[name])
  // The fiber that sends the request has the services of the client's layer, which the caller does not see.
  const services = Fiber.getCurrent()?.context ?? Context.empty()
  const init = Context.getOrUndefined(services, FetchHttpClient.RequestInit)
  const digest = fingerprint([
    Option.getOrUndefined(HttpClientRequest.toUrl(request)),
    relevantHeaders({ ...relevantHeaders(new Headers(init?.headers)), ...headers, "content-length": undefined }),
    without(json, (name) => CONVERSATION.includes(name) || name === "previous_response_id"),
    messages.filter((message) => ["system", "developer"].includes(at(message, "role") as string)),
  ])
  const fetch = Context.getOrUndefined(services, FetchHttpClient.Fetch)
  return requestHookIn([{ fetch }]) ? digest + THROUGH_OWN_FETCH : digest
}

/** The same services, but `onRequest` hears of each call of a model before it is sent. What is traced stays the same. */
export function watching<R>(services: Context.Context<R>, onRequest: (digest: string) => void): Context.Context<R> {
  const isOff = !Context.get(services, References.TracerEnabled) || Context.get(services, Tracer.DisablePropagation)
  const isOffFor = Context.get(services, HttpClient.TracerDisabledWhen)
  return services.pipe(
    Context.add(References.TracerEnabled, true),
    Context.add(Tracer.DisablePropagation, false),
    Context.add(HttpClient.TracerDisabledWhen, (request) => {
      const digest = digestOf(request)
      if (digest !== undefined) onRequest(digest)
      return isOff || isOffFor(request)
    }),
  )
}

/** Runs a provider's call up to its request, and stops it there. Nothing is sent. */
export const requestOf = <R>(call: Effect.Effect<unknown, unknown, R>): Effect.Effect<string | undefined, never, R> =>
  Effect.suspend(() => {
    let found: string | undefined
    const stop = (digest: string) => {
      found ??= digest
      throw new Error("The request was only looked at.")
    }
    return call.pipe(
      Effect.updateContext((services: Context.Context<R>) => watching(services, stop)),
      Effect.exit,
      Effect.map(() => found),
    )
  })
