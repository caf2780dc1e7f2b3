// What the model behind an AI SDK middleware adds to a request, as far as that can be seen.
import { at, callOn, isObject, type Loose } from "../shapes.ts"
import { dataIn, relevantHeaders } from "./settings.ts"

/**
 * Whether this model only passes its calls on, as the product of `wrapLanguageModel` does. It may change them on the
 * way, and nothing shows how. The descriptor is read, because the SDK puts a proxy around an older provider's model.
 */
const passesCallsOn = (model: object): boolean =>
  /\.doGenerate\(/.test(String(Object.getOwnPropertyDescriptor(model, "doGenerate")?.value))

const NOT_LAST =
  "other middleware comes after modelSteps() and may change the request. Put modelSteps() last, next to the provider's model"

/** Why the request that the provider is sent cannot be known, if so. */
export const whyUnseen = (model: object): string | undefined => (passesCallsOn(model) ? NOT_LAST : undefined)

/** A provider without its API key cannot say. The call itself then reports that, unless it is replayed. */
async function ask(config: Loose, member: string, ...args: unknown[]): Promise<unknown> {
  try {
    return await (typeof config[member] === "function" ? callOn(config, member, ...args) : config[member])
  } catch {
    return undefined
  }
}

/** The SDK's providers keep their address, headers and switches in `config`, and others also have `settings`. */
export async function providerOf(model: { readonly modelId: string }): Promise<unknown> {
  const config = at(model, "config")
  const data = [dataIn(config), dataIn(at(model, "settings"))]
  if (!isObject(config)) return data
  const url = await ask(config, "url", { path: "/", modelId: model.modelId })
  return [data, url, relevantHeaders(await ask(config, "headers")), String(config.transformRequestBody)]
}
