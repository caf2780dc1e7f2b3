// A tool's `partition`: what, besides its arguments, its answer depends on.
import * as Effect from "effect/Effect"

export interface Partitioning {
  /**
   * `shared`: nothing. `fixed`: a value that the tool closes over. `instance`: something of the object whose method it
   * is. `caller`: something that it learns from its surroundings on each call, such as the current user.
   */
  readonly by: "shared" | "fixed" | "instance" | "caller"
  /** In the Effect API this may be an Effect, which gives the value. */
  readonly valueFor: (instance: unknown) => unknown
}

export function partitioningOf(option: unknown): Partitioning | undefined {
  if (option === undefined) return undefined
  // A service is a function as well as an Effect, so this comes first.
  if (Effect.isEffect(option)) return { by: "caller", valueFor: () => option }
  if (typeof option !== "function") return { by: option === "shared" ? "shared" : "fixed", valueFor: () => option }
  return { by: option.length === 0 ? "caller" : "instance", valueFor: option as Partitioning["valueFor"] }
}
