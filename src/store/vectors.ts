// The operations of migrations/routines/semantic.sql.
import { chunksOf } from "effect/Array"
import * as Effect from "effect/Effect"
import { InvalidInput } from "../values/errors.ts"
import type { Candidate } from "../values/matcher.ts"
import { attempt, type Database, type StoreError } from "./database.ts"

export interface Neighbour extends Candidate {
  /** The key of a per-call entry, or the id of a task. */
  readonly target: string
}

/** The widest vector that pgvector can index. */
const MAX_DIMENSIONS = 4000
/** The extension is not installed (as Postgres 15 and later ones say it), or this role may not create it. */
const missing = new Set(["0A000", "58P01", "42501"])

const needsPgvector = (error: StoreError, dimensions: number): StoreError =>
  error._tag === "StoreUnavailable" && missing.has(error.code ?? "")
    ? new InvalidInput(
        "semantic",
        `needs pgvector 0.8 or later on the server (${error.reason}). Install it, then run \`create extension vector\` as a superuser and \`select reprise.enable_semantic(${dimensions})\` as the schema's owner.`,
      )
    : error

export function nearest(
  database: Database,
  family: string,
  vector: readonly number[],
): Effect.Effect<Neighbour[], StoreError> {
  if (vector.length > MAX_DIMENSIONS)
    return Effect.fail(
      new InvalidInput("semantic", `takes vectors of at most ${MAX_DIMENSIONS} dimensions, not ${vector.length}.`),
    )
  const params = [family, JSON.stringify(vector), String(vector.length)]
  return attempt(() => database.callIfUp("select * from reprise._nearest($1, $2, $3)", params)).pipe(
    Effect.mapError((error) => needsPgvector(error, vector.length)),
    Effect.map((cells) =>
      chunksOf(cells, 3).map(([target, score, text]) => ({
        target: target ?? "",
        score: Number(score),
        text: text ?? "",
      })),
    ),
  )
}

export const keepVector = (
  database: Database,
  family: string,
  target: string,
  text: string,
  vector: readonly number[],
): Effect.Effect<unknown, StoreError> =>
  attempt(() =>
    database.callIfUp("select reprise._keep_vector($1, $2, $3, $4)", [family, target, text, JSON.stringify(vector)]),
  )
