// Where an engine's or a client's warnings go, and which of them it has already given.
import { InvalidInput } from "./errors.ts"

/** A topic may hold a step's name, and a program may name its steps after its data, so the set needs a limit. */
const MAX_TOPICS = 1000

export interface Warnings {
  /** Warns once for each topic. Without a topic, it warns every time. */
  readonly warn: (topic: string | undefined, message: string) => void
  /** The topics so far. Deleting one lets its warning be given again. */
  readonly warned: Set<string>
}

export function warnings(
  onWarning = (message: string): void => process.emitWarning(message, "RepriseWarning"),
): Warnings {
  if (typeof onWarning !== "function") throw new InvalidInput("onWarning", "must be a function.")
  const warned = new Set<string>()
  return {
    warned,
    warn: (topic, message) => {
      if (topic !== undefined) {
        if (warned.has(topic)) return
        if (warned.size === MAX_TOPICS) warned.clear()
        warned.add(topic)
      }
      // Outside the caller's stack, so that a listener that throws cannot break a step.
      queueMicrotask(() => onWarning(message))
    },
  }
}
