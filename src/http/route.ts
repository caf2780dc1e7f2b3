// Routing. Each endpoint is declared once, with its entry in /openapi.json, the schema of its input and its handler.
// Requests do not pass through Effect's http-api, because that would round long integers and be slower.
import type { ServerResponse } from "node:http"
import { unescape } from "node:querystring"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type * as S from "effect/Schema"
import type { ServerRequest } from "srvx"
import type { Scorer } from "../compress/index.ts"
import type { Engine } from "../engine/index.ts"
import { countValues } from "../values/json.ts"
import type { Grant } from "./access.ts"
import { readBody } from "./body.ts"
import { jsonReader, queryReader } from "./input.ts"
import { toJson } from "./json.ts"
import { httpLimits } from "./limits.ts"
import type { OpenWork } from "./open-work.ts"
import { expired, Refusal } from "./problem.ts"
import { reply } from "./reply.ts"

export interface Services {
  readonly engine: Engine
  readonly openWork: OpenWork
  readonly scorer: Scorer | undefined
}

export interface RequestContext extends Services {
  readonly grant: Grant
  /** The path's `:id`, if it has one. */
  readonly id: string
  /** About how much memory the input takes. */
  readonly bytes: number
}

export type Input = S.Codec<unknown, unknown> & { readonly fields: S.Struct.Fields }

interface Declaration<In extends Input, Out extends S.Top> {
  readonly name: string
  readonly summary: string
  /** The query of a GET, the body of a POST. */
  readonly input: In
  readonly output: Out
  /** A read-only token may make this POST. */
  readonly isHarmless?: true
  readonly maxBytes?: number
  readonly handle: (input: In["Type"], context: RequestContext) => Effect.Effect<Out["Type"], unknown>
}

export type Route = Declaration<Input, S.Top> & { readonly method: "GET" | "POST"; readonly path: `/${string}` }

export const route = <In extends Input, Out extends S.Top>(
  method: Route["method"],
  path: Route["path"],
  declaration: Declaration<In, Out>,
): Route => ({ ...declaration, method, path })

/** The work is interrupted if its client hangs up. `request.signal` would tell that too, but is slower. */
async function whileConnected<A>(request: ServerRequest, work: Effect.Effect<A, unknown>): Promise<A> {
  const response = request.runtime?.node?.res as ServerResponse
  const fiber = Effect.runFork(work)
  if (response.destroyed) fiber.interruptUnsafe()
  else response.once("close", () => fiber.interruptUnsafe())
  const exit = await new Promise<Exit.Exit<A, unknown>>((resolve) => fiber.addObserver(resolve))
  if (Exit.isSuccess(exit)) return exit.value
  throw Cause.hasInterruptsOnly(exit.cause) ? expired() : Cause.squash(exit.cause)
}

export function router(routes: readonly Route[], services: Services) {
  const table = new Map(
    routes.map((route) => {
      const read = (route.method === "GET" ? queryReader : jsonReader)(route.input)
      return [`${route.method} ${route.path}`, { ...route, read }]
    }),
  )
  /** The positions at which some path has `:id`. The first, -1, stands for a path without one. */
  const idPlaces = new Set([-1, ...routes.map(({ path }) => path.slice(1).split("/").indexOf(":id"))])

  function find(method: string, pathname: string) {
    const parts = pathname.split("/").filter(Boolean)
    for (const at of idPlaces) {
      const found = table.get(`${method} /${parts.map((part, index) => (index === at ? ":id" : part)).join("/")}`)
      if (found) return { found, id: parts[at] }
    }
    return {}
  }

  return async (request: ServerRequest, url: URL, grant: Grant): Promise<Response> => {
    const { found, id = "" } = find(request.method === "HEAD" ? "GET" : request.method, url.pathname)
    if (!found)
      throw new Refusal("NotFound", `There is no ${request.method} at this path. /openapi.json lists what there is.`)
    const { method, isHarmless, maxBytes = httpLimits.bodyBytes, read, handle } = found
    const text = method === "GET" ? url.search.slice(1) : await readBody(request, maxBytes)
    if (method === "POST" && grant.isReadOnly && !isHarmless)
      throw new Refusal("Forbidden", "This token may only read.")
    const bytes = text.length + countValues(text) * httpLimits.bytesPerValue
    const work = handle(read(text), { grant, id: unescape(id), bytes, ...services })
    return reply(toJson(await whileConnected(request, work)))
  }
}
