// Other languages write an option that is not set as null, and /openapi.json allows that.
import { isObject } from "effect/Predicate"
import * as AST from "effect/SchemaAST"

/**
 * Removes such options from a parsed body, in place. Only a `result` may be null: a null `key` would make all of a
 * tool's calls one. Nulls inside a client's own data stay.
 */
export function withoutNulls(ast: AST.AST, value: unknown): unknown {
  if (AST.isUnion(ast)) for (const member of ast.types) withoutNulls(member, value)
  else if (AST.isArrays(ast) && ast.rest[0] && Array.isArray(value))
    for (const item of value) withoutNulls(ast.rest[0], item)
  else if (AST.isObjects(ast) && isObject(value))
    for (const { name, type } of ast.propertySignatures)
      if (value[name] !== null) withoutNulls(type, value[name])
      else if (AST.isOptional(type) && name !== "result") delete value[name]
  return value
}
