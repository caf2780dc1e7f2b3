// A request's body or query, checked against its schema.
import { parse as parseQuery } from "node:querystring"
import { isObject } from "effect/Predicate"
import * as Result from "effect/Result"
import * as S from "effect/Schema"
import * as AST from "effect/SchemaAST"
import { InvalidInput } from "../values/errors.ts"
import { hasTooManyValues, TOO_MANY_VALUES } from "../values/json.ts"
import { messageOf } from "../values/thrown.ts"
import { fromJson } from "./json.ts"
import { Refusal } from "./problem.ts"

const invalid = ({ message }: S.SchemaError) =>
  new InvalidInput(
    "The request",
    `is not valid: ${message.slice(0, 500).replace(/\s+/g, " ")}. /openapi.json describes each field.`,
  )

function checker<A>(schema: S.Codec<A, unknown>): (value: unknown) => A {
  // A misspelt field would otherwise fall back to its default unnoticed.
  const decode = S.decodeUnknownResult(schema, { onExcessProperty: "error" })
  return (value) => Result.getOrThrowWith(decode(value), invalid)
}

/**
 * Other languages send null for an option that is not set, so a null field is dropped. Otherwise a null `key` would make
 * all calls of a tool equal. A null `result` is a real result and stays, as do nulls inside a client's own data.
 */
function dropNulls(ast: AST.AST, value: unknown): void {
  if (AST.isUnion(ast)) for (const member of ast.types) dropNulls(member, value)
  else if (AST.isArrays(ast) && ast.rest[0] && Array.isArray(value))
    for (const item of value) dropNulls(ast.rest[0], item)
  else if (AST.isObjects(ast) && isObject(value))
    for (const { name, type } of ast.propertySignatures)
      if (value[name] !== null) dropNulls(type, value[name])
      else if (AST.isOptional(type) && name !== "result") delete value[name]
}

/** Refuses JSON that would take too much memory once parsed. It is for bodies, and for JSON that they hold in a string. */
export function checkValues(text: string, subject: string): void {
  if (hasTooManyValues(text)) throw new Refusal("BodyTooLarge", `${subject} ${TOO_MANY_VALUES}.`)
}

export function jsonReader<A>(schema: S.Codec<A, unknown>): (text: string) => A {
  const check = checker(schema)
  return (text) => {
    checkValues(text, "The body")
    const value = Result.getOrThrowWith(
      Result.try(() => fromJson(text)),
      (error) => new InvalidInput("The body", `is not valid JSON: ${messageOf(error)}.`),
    )
    if (text.includes("null")) dropNulls(schema.ast, value)
    return check(value)
  }
}

export function queryReader<A>(schema: S.Codec<A, unknown>): (text: string) => A {
  const check = checker(S.toCodecStringTree(schema))
  return (text) => check(parseQuery(text))
}
