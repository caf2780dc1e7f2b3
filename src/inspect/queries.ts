// The queries, loaded on first use. Their types are drizzle's, which users do not install, so no exported type may name them.
import * as Effect from "effect/Effect"
import type * as Queries from "../store/inspection.ts"
import { checked, type Inspection } from "./request.ts"

export const withQueries = <A>(build: (queries: typeof Queries) => Inspection<A>): Inspection<A> =>
  Effect.flatMap(
    Effect.promise(() => import("../store/inspection.ts")),
    (queries) => checked(() => build(queries)),
  )
