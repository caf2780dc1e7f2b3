// The endpoints that change a store from outside a step.

import * as Effect from "effect/Effect"
import * as S from "effect/Schema"
import * as admin from "../../engine/index.ts"
import { inNamespace } from "../../values/text.ts"
import { namespaceFor } from "../access.ts"
import { Refusal } from "../problem.ts"
import { field, maybe, namespace, Texts } from "../protocol.ts"
import { type Route, route } from "../route.ts"

export const changing: Route[] = [
  route("POST", "/v1/invalidations", {
    name: "invalidate",
    summary: "Outdate every result that read these key spaces",
    input: S.Struct({
      spaces: Texts,
      namespace,
      allNamespaces: maybe(S.Boolean, "Reaches every tenant. A token that is limited to one may not."),
      within: maybe(S.String, "The running step that asks, which is then never replayed."),
    }),
    output: S.Struct({}),
    handle: (input, { engine, openWork, grant }) => {
      const frame = input.within === undefined ? undefined : openWork.find(grant, input.within)?.frame
      const { allNamespaces } = input
      if (allNamespaces && grant.namespace !== undefined)
        throw new Refusal("Forbidden", `This token is limited to the namespace "${grant.namespace}".`)
      const namespace = namespaceFor(grant, input.namespace ?? (allNamespaces ? undefined : frame?.namespace))
      return Effect.as(
        admin.invalidate(frame?.engine ?? engine, frame, input.spaces, { ...inNamespace(namespace), allNamespaces }),
        {},
      )
    },
  }),
  route("POST", "/v1/forget", {
    name: "forget",
    summary: "Drop a recording and the results behind it, but no receipt",
    input: S.Struct({ key: S.String, namespace }),
    output: S.Struct({ forgotten: S.Boolean }),
    handle: ({ key, namespace }, { engine, grant }) =>
      Effect.map(admin.forget(engine, undefined, key, inNamespace(namespaceFor(grant, namespace))), (forgotten) => ({
        forgotten,
      })),
  }),
  route("POST", "/v1/receipts/:id/resolve", {
    name: "resolve",
    summary: "Settle a write in doubt",
    input: S.Struct({
      outcome: field(S.Literals(["done", "retry"]), "`done`: it took effect. `retry`: it did not."),
      result: maybe(S.Unknown, "What later tries of a `done` write get."),
      try: maybe(S.Int, "The `try` of the receipt or the error. Required once an earlier try has been resolved."),
      correct: maybe(S.Boolean, "Replaces an earlier answer about the same try."),
      namespace,
    }),
    output: S.Struct({}),
    handle: (input, { engine, grant, id }) =>
      Effect.as(admin.resolve(engine, id, { ...input, namespace: namespaceFor(grant, input.namespace) }), {}),
  }),
]
