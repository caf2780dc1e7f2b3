// The requests of Smartflow's Python SDK, all of which lie under /api/. docs/smartflow.md says what it gets.
import { toJson } from "../json.ts"
import { reply } from "../reply.ts"
import { type Route } from "../route.ts"
import { toolRoutes } from "./tools.ts"
import { trajectoryRoutes } from "./trajectories.ts"

export const isSmartflow = (url: string): boolean => URL.parse(url)?.pathname.startsWith("/api/") === true

export const smartflowRoutes = (): Route[] => [...trajectoryRoutes(), ...toolRoutes]

/** The SDK makes its exception's message from `error.message`, and would otherwise show only our tag. */
export async function asSmartflowError(problem: Response): Promise<Response> {
  const { error, detail } = (await problem.json()) as { error: string; detail: string }
  const { "content-length": _, "content-type": __, ...headers } = Object.fromEntries(problem.headers)
  return reply(toJson({ error: { code: error, message: detail } }), "application/json", problem.status, headers)
}
