// The entry to Effect's model calls. The rest is loaded with the layer, so that other programs do not pay for it.
import type { CurrentProviderTransformer } from "effect/ai/LanguageModel"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { sourceOf } from "../../source/index.ts"
import { InvalidInput } from "../../values/errors.ts"
import { checkModelOptions, type ModelOptions } from "../models/step.ts"

/** A layer under which each call of a `LanguageModel` is a step, inside a task. Outside one, it does nothing. */
export function modelStepsLayer(options: Omit<ModelOptions, "plan"> = {}): Layer.Layer<CurrentProviderTransformer> {
  checkModelOptions(options, "modelStepsLayer")
  if ((options as ModelOptions).plan) throw new InvalidInput("plan", "is not an option of modelStepsLayer.")
  // A model that sends no HTTP request shows its settings only in the code.
  const code = options.version === undefined ? sourceOf().version : ""
  return Layer.fresh(Layer.unwrap(Effect.promise(async () => (await import("./models.ts")).transformer(options, code))))
}
