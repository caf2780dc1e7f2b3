// Checks of the options that a client cannot pass on to its server.
import * as Result from "effect/Result"
import { fields } from "../engine/index.ts"
import { InvalidInput } from "../values/errors.ts"
import { writesOff } from "../values/writes-off.ts"

/** These options need the engine to be in the same process as the tool. */
export function refuseLocalOptions(options: object, owner: string): void {
  for (const [name, value] of Object.entries(options))
    if (value !== undefined && value !== false && ["output", "stream", "semantic", "plan"].includes(name))
      throw new InvalidInput(`${name} of ${owner}`, "is not available over HTTP. Use the library for it.")
}

/** JSON drops `namespace: undefined`, and the server would then use the default namespace. So it is refused here. */
export function checkNamespace(options: { readonly namespace?: unknown } | undefined): void {
  if (options && "namespace" in options)
    Result.getOrThrow(
      fields.decodeOptions({ namespace: fields.namespace }, { namespace: options.namespace }, "the options"),
    )
}

/** An audit runs a tool again after a hit, and the server has no way to ask a client to do that. */
export function refuseAudit(options: object): void {
  const { mode, audit } = options as { readonly mode?: unknown; readonly audit?: unknown }
  if (mode === "audit" || audit !== undefined || writesOff.isAudit)
    throw new InvalidInput("An audit", `is not available over HTTP. Use mode "refresh", which reports mismatches too.`)
}
