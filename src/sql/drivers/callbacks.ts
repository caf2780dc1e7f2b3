// A driver calls back from a socket, or from wherever a client was released, and so in another caller's context. A query
// that is made in such a callback would count for the wrong step, or for none.
import { AsyncResource } from "node:async_hooks"

export function inCallersContext<Args extends unknown[], Result>(
  callback: (...args: Args) => Result,
): (...args: Args) => Result {
  const caller = new AsyncResource("reprise.callback")
  return (...args) => caller.runInAsyncScope(callback, undefined, ...args)
}

/** The same for those of an object's fields that hold a function. */
export function keepContext(object: object, names: readonly string[]): void {
  const fields = object as Record<string, unknown>
  for (const name of names) {
    const field = fields[name]
    if (typeof field === "function") fields[name] = inCallersContext(field.bind(object))
  }
}
