// Merges the requests of one turn of the event loop into few statements. A lone request waits for nothing.
import * as Effect from "effect/Effect"
import { type StoreError, toStoreError } from "./database.ts"
import type { Cell } from "./driver.ts"

/** Small enough that the server works on one batch while this process reads another. */
const MAX_REQUESTS = 16
const MAX_CHARACTERS = 1_000_000

interface Waiting {
  readonly request: string
  readonly resume: (answer: Effect.Effect<Cell, StoreError>) => void
}

/** `send` gets the requests in sorted order, which is the order in which the statement then takes its locks. */
export function batched(
  send: (requests: string[]) => Promise<Cell[]>,
): (request: string) => Effect.Effect<Cell, StoreError> {
  let waiting: Waiting[] = []
  let characters = 0

  const flush = (): void => {
    if (waiting.length === 0) return
    const batch = waiting.sort((a, b) => (a.request < b.request ? -1 : 1))
    waiting = []
    characters = 0
    send(batch.map(({ request }) => request)).then(
      (answers) => batch.forEach(({ resume }, index) => resume(Effect.succeed(answers[index] ?? null))),
      (error: unknown) => batch.forEach(({ resume }) => resume(Effect.fail(toStoreError(error)))),
    )
  }

  return (request) =>
    Effect.callback((resume) => {
      characters += request.length
      if (waiting.push({ request, resume }) === MAX_REQUESTS || characters > MAX_CHARACTERS) flush()
      else if (waiting.length === 1) process.nextTick(flush)
    })
}
