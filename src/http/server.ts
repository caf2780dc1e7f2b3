// The server: the checks that every request passes, the routes behind them, and a graceful shutdown.
import { setTimeout as sleep } from "node:timers/promises"
import * as Effect from "effect/Effect"
import type { ServerRequest } from "srvx"
import { serve } from "srvx/node"
import type { Scorer } from "../compress/index.ts"
import { type Engine, lookup } from "../engine/index.ts"
import { SECOND } from "../values/limits.ts"
import { authenticator, originGuard, type Token } from "./access.ts"
import { inspectorAsset } from "./assets.ts"
import { httpLimits } from "./limits.ts"
import { metricsFor } from "./metrics.ts"
import { OpenWork } from "./open-work.ts"
import { problemFor } from "./problem.ts"
import { reply } from "./reply.ts"
import { router, type Services } from "./route.ts"
import { changing } from "./routes/changing.ts"
import { compression } from "./routes/compression.ts"
import { discovery } from "./routes/discovery.ts"
import { reading } from "./routes/reading.ts"
import { running } from "./routes/running.ts"
import { asSmartflowError, isSmartflow, smartflowRoutes } from "./smartflow/index.ts"

export interface ServerOptions {
  readonly host: string
  readonly port: number
  readonly tokens: readonly Token[]
  /** Names by which the server may be reached, besides localhost and any address. */
  readonly allowedHosts?: readonly string[] | undefined
  readonly scorer?: Scorer | undefined
  /** Told of each error that is answered with status 500. */
  readonly onDefect: (error: unknown) => void
}

export interface Server {
  readonly url: string
  /** Lets open work finish for up to `graceMs`, then ends the rest as if its clients had vanished. */
  readonly close: (graceMs?: number) => Promise<void>
}

const OK = JSON.stringify({ status: "ok" })

export async function startServer(engine: Engine, options: ServerOptions): Promise<Server> {
  const { host, port, tokens, allowedHosts = [], scorer, onDefect } = options
  const authenticate = authenticator(tokens)
  const checkOrigin = originGuard(allowedHosts)
  const openWork = new OpenWork()
  const services: Services = { engine, openWork, scorer }
  const routes = [...running, ...changing, ...reading, ...discovery, compression]
  const api = router([...routes, ...smartflowRoutes()], services)
  let description: string | undefined

  async function answer(request: ServerRequest): Promise<Response> {
    checkOrigin(request.headers)
    const url = new URL(request.url)
    const { pathname } = url
    const isGet = request.method === "GET" || request.method === "HEAD"
    if (isGet && pathname === "/healthz") return reply(OK)
    if (isGet && pathname === "/readyz") {
      openWork.refuseIfClosing()
      await Effect.runPromise(lookup(engine, undefined, "readyz"))
      return reply(OK)
    }
    const asset = isGet && (await inspectorAsset(pathname))
    if (asset) return asset
    if (isGet && pathname === "/openapi.json")
      return reply((description ??= (await import("./openapi.ts")).describeApi(routes)))

    // Every other path needs a token, even one that does not exist.
    const grant = authenticate(request.headers.get("authorization"))
    return isGet && pathname === "/metrics" ? metricsFor(services, grant) : api(request, url, grant)
  }

  const server = serve({
    hostname: host,
    port,
    maxRequestBodySize: httpLimits.bodyBytes,
    manual: true,
    silent: true,
    gracefulShutdown: false,
    // Longer than the idle time of common clients and balancers, so that it is never the server that hangs up first.
    node: { keepAliveTimeout: 75 * SECOND },
    fetch: (request) =>
      answer(request).catch((error: unknown) => {
        const problem = problemFor(error, onDefect)
        return isSmartflow(request.url) ? asSmartflowError(problem) : problem
      }),
  })
  await server.serve()

  return {
    url: String(server.url).replace(/\/$/, ""),
    close: async (graceMs = 0) => {
      openWork.isClosing = true
      for (const end = Date.now() + graceMs; openWork.size > 0 && Date.now() < end; ) await sleep(50)
      await Effect.runPromise(openWork.interruptAll)
      // The last answers are still on their way out.
      await Promise.race([server.close(), sleep(200)])
      await server.close(true)
    },
  }
}
