// One declaration per endpoint gives its entry in /openapi.json, the check of its input and its handler.
// Bodies are parsed here and not by http-api, which would round long integers.
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import * as HttpApi from "effect/http-api/HttpApi"
import * as HttpApiBuilder from "effect/http-api/HttpApiBuilder"
import * as HttpApiEndpoint from "effect/http-api/HttpApiEndpoint"
import * as HttpApiGroup from "effect/http-api/HttpApiGroup"
import * as HttpApiMiddleware from "effect/http-api/HttpApiMiddleware"
import * as HttpApiSchema from "effect/http-api/HttpApiSchema"
import * as OpenApi from "effect/http-api/OpenApi"
import * as Layer from "effect/Layer"
import * as Result from "effect/Result"
import * as S from "effect/Schema"
import { FastResponse } from "srvx/node"
import manifest from "../../package.json" with { type: "json" }
import type { Scorer } from "../compress/index.ts"
import type { Engine } from "../engine/model.ts"
import { InvalidInput } from "../values/errors.ts"
import type { Grant } from "./access.ts"
import { parseBody } from "./body.ts"
import type { Desk } from "./desk.ts"
import { toJson } from "./json.ts"
import { httpLimits } from "./limits.ts"
import { withoutNulls } from "./nulls.ts"
import { problemFor, Refusal } from "./problem.ts"
import { Problem } from "./protocol.ts"

export interface Services {
  readonly engine: Engine
  readonly desk: Desk
  readonly scorer: Scorer | undefined
  readonly onDefect: (error: unknown) => void
}

export class Incoming extends Context.Service<Incoming, { grant: Grant; body: ArrayBuffer }>()("reprise/Incoming") {}

export interface Asked extends Services {
  readonly grant: Grant
  /** The path's `:id`, if it has one. */
  readonly id: string
  readonly bytes: number
}

export type Input = S.Codec<unknown, unknown> & { readonly fields: S.Struct.Fields }

interface Declaration<In extends Input, Out extends S.Top> {
  readonly name: string
  readonly summary: string
  /** The query of a GET, the body of a POST. */
  readonly input: In
  readonly output: Out
  /** A POST that a read-only token may make. */
  readonly isHarmless?: true
  readonly maxBytes?: number
  readonly handle: (input: In["Type"], asked: Asked) => Effect.Effect<Out["Type"], unknown>
}

export type Route = Declaration<Input, S.Top> & { readonly method: "GET" | "POST"; readonly path: `/${string}` }

export const route = <In extends Input, Out extends S.Top>(
  method: Route["method"],
  path: Route["path"],
  declaration: Declaration<In, Out>,
): Route => ({ ...declaration, method, path })

const invalid = ({ message }: S.SchemaError) =>
  new InvalidInput(
    "The request",
    `is not valid: ${message.slice(0, 500).replace(/\s+/g, " ")}. /openapi.json describes each field.`,
  )

/** A misspelt field would otherwise fall back to its default unnoticed. */
const strictly = { onExcessProperty: "error" } as const

const respondWith = (error: unknown, { onDefect }: Services) =>
  Effect.succeed(HttpServerResponse.fromWeb(problemFor(error, onDefect)))

function handlerOf({ method, input, isHarmless, maxBytes = httpLimits.bodyBytes, handle }: Route, services: Services) {
  const decode = S.decodeUnknownResult(input, strictly)
  const read = (body: ArrayBuffer) => decode(withoutNulls(input.ast, parseBody(body, maxBytes)))
  const answer = Effect.fnUntraced(function* (id: string, query: unknown) {
    const { grant, body } = yield* Incoming
    if (method === "POST" && grant.isReadOnly && !isHarmless)
      throw new Refusal("Forbidden", "This token may only read.")
    const checked = method === "GET" ? query : Result.getOrThrowWith(read(body), invalid)
    const output = yield* handle(checked, { ...services, grant, id, bytes: body.byteLength })
    // Written to the socket as it is, where a standard Response would go through a stream.
    return HttpServerResponse.raw(new FastResponse(toJson(output), { headers: { "content-type": "application/json" } }))
  })
  return ({ params, query }: { params?: { id: string }; query?: unknown }) =>
    Effect.catchCause(answer(params?.id ?? "", query), (cause) =>
      Cause.hasInterruptsOnly(cause) ? Effect.interrupt : respondWith(Cause.squash(cause), services),
    )
}

/** http-api's own answer to a bad query has no body. */
class BadQuery extends HttpApiMiddleware.Service<BadQuery>()("reprise/BadQuery") {}

const problem = Problem.pipe(HttpApiSchema.asJson({ contentType: "application/problem+json" }))

const endpointOf = ({ method, path, name, summary, input, output }: Route) =>
  HttpApiEndpoint.make(method as "POST")(name, path, {
    params: path.includes(":id") ? { id: S.String } : undefined,
    ...(method === "GET" ? { query: input.fields } : { payload: input }),
    success: output,
    error: problem,
  } as never).annotate(OpenApi.Summary, summary)

/** The token is checked before a request is routed, and every status but 200 has the same form. */
function completeDocument(document: Record<string, unknown>): Record<string, unknown> {
  const { paths, components } = document as unknown as OpenApi.OpenAPISpec
  for (const operation of Object.values(paths).flatMap((item) => [item.get, item.post])) {
    if (!operation) continue
    const responses = { 200: operation.responses[200], default: operation.responses[500] }
    Object.assign(operation, { responses, security: [{ bearer: [] }] })
  }
  components.securitySchemes.bearer = { type: "http", scheme: "bearer" }
  return document
}

/** Each route was typed where it was declared. http-api cannot follow types through a list, hence the casts. */
export function routesLayer(routes: readonly Route[], services: Services): Layer.Layer<never> {
  const group = HttpApiGroup.make("v1", { topLevel: true }).add(...(routes.map(endpointOf) as [never]))
  const api = HttpApi.make("reprise")
    .add(group)
    .middleware(BadQuery)
    .annotate(HttpApi.QueryParseOptions, strictly)
    .annotateMerge(OpenApi.annotations({ title: "Reprise", version: manifest.version, transform: completeDocument }))
  const handlers = HttpApiBuilder.group(api, "v1", (none) =>
    routes.reduce((all, route) => all.handleRaw(route.name as never, handlerOf(route, services) as never), none),
  )
  const badQuery = HttpApiMiddleware.layerSchemaErrorTransform(BadQuery, ({ cause }) =>
    respondWith(invalid(cause), services),
  )
  const served = HttpApiBuilder.layer(api, { openapiPath: "/openapi.json" })
  return served.pipe(Layer.provide(handlers), Layer.provide(badQuery)) as Layer.Layer<never>
}
