// /metrics: the store's counts for the namespaces that the token reaches, and the server's own load.
import * as Effect from "effect/Effect"
import { metrics } from "../savings/prometheus.ts"
import type { Grant } from "./access.ts"
import { reply } from "./reply.ts"
import type { Services } from "./route.ts"

export async function metricsFor({ engine, openWork }: Services, { namespace }: Grant): Promise<Response> {
  const counts = await Effect.runPromise(metrics(engine, { namespace, allNamespaces: true }))
  const load = [
    "# HELP reprise_http_open Tasks, sessions and steps that are open on this server.",
    "# TYPE reprise_http_open gauge",
    `reprise_http_open ${openWork.size}\n`,
  ]
  return reply(namespace === undefined ? counts + load.join("\n") : counts, "text/plain; version=0.0.4; charset=utf-8")
}
