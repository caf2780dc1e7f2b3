// Every failure is answered as an RFC 9457 problem. Programs should test its `error`, which is the tag of the error.
// The error's own fields, such as `receipt`, are added beside that.
import { STATUS_CODES } from "node:http"
import { isRepriseError } from "../values/errors.ts"
import { statusOf } from "../values/statuses.ts"
import { toJson } from "./json.ts"
import { reply } from "./reply.ts"

const statuses = {
  Unauthorized: 401,
  Forbidden: 403,
  NotFound: 404,
  Expired: 410,
  BodyTooLarge: 413,
  UnsupportedMediaType: 415,
  Overloaded: 429,
  InternalError: 500,
  ShuttingDown: 503,
} as const

/** A request that the server turns down by itself, without asking the engine. */
export class Refusal extends Error {
  override readonly name: keyof typeof statuses

  constructor(name: keyof typeof statuses, message: string) {
    super(message)
    this.name = name
  }
}

export const expired = (): Refusal =>
  new Refusal(
    "Expired",
    "Nothing is open under this id. It has ended, or its client was silent past its timeout, or the server was too full to keep it, or another server or token began it.",
  )

/** An unforeseen error's message may hold anything, so it goes to `onDefect` and never to the client. */
export function problemFor(error: unknown, onDefect: (error: unknown) => void): Response {
  if (!(error instanceof Refusal || isRepriseError(error))) {
    onDefect(error)
    return problemFor(new Refusal("InternalError", "The server failed. Its log has the cause."), onDefect)
  }
  const status = error instanceof Refusal ? statuses[error.name] : statusOf(error).http
  const fields = Object.entries(error).filter(([name]) => !["_tag", "name", "message"].includes(name))
  const problem = { type: "about:blank", title: STATUS_CODES[status], status, error: error.name, detail: error.message }
  return reply(toJson({ ...problem, ...Object.fromEntries(fields) }), "application/problem+json", status, {
    ...(status === 401 && { "www-authenticate": "Bearer" }),
    ...(status === 413 && { connection: "close" }),
    ...(error.name === "Overloaded" && { "retry-after": "1" }),
  })
}
