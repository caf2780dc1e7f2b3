// /openapi.json, from the routes' own schemas.
import * as HttpApi from "effect/http-api/HttpApi"
import * as HttpApiEndpoint from "effect/http-api/HttpApiEndpoint"
import * as HttpApiGroup from "effect/http-api/HttpApiGroup"
import * as HttpApiSchema from "effect/http-api/HttpApiSchema"
import * as OpenApi from "effect/http-api/OpenApi"
import * as S from "effect/Schema"
import manifest from "../../package.json" with { type: "json" }
import { Problem } from "./protocol.ts"
import type { Route } from "./route.ts"

const problem = Problem.pipe(HttpApiSchema.asJson({ contentType: "application/problem+json" }))

/** Each route was typed where it was declared. http-api cannot follow types through a list, hence the casts. */
const endpointOf = ({ method, path, name, summary, input, output }: Route) =>
  HttpApiEndpoint.make(method as "POST")(name, path, {
    params: path.includes(":id") ? { id: S.String } : undefined,
    ...(method === "GET" ? { query: input.fields } : { payload: input }),
    success: output,
    error: problem,
  } as never).annotate(OpenApi.Summary, summary)

export function describeApi(routes: readonly Route[]): string {
  const group = HttpApiGroup.make("v1", { topLevel: true }).add(...(routes.map(endpointOf) as [never]))
  const about = OpenApi.annotations({ title: "Reprise", version: manifest.version })
  const document = OpenApi.fromApi(HttpApi.make("reprise").add(group).annotateMerge(about))
  // The token is checked before a request is routed, and every status but 200 has the same form.
  for (const operation of Object.values(document.paths).flatMap((item) => [item.get, item.post])) {
    if (!operation) continue
    const responses = { 200: operation.responses[200], default: operation.responses[500] }
    Object.assign(operation, { responses, security: [{ bearer: [] }] })
  }
  document.components.securitySchemes.bearer = { type: "http", scheme: "bearer" }
  return JSON.stringify(document)
}
