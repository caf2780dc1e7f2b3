// What makes two calls the same: no holes, and the order of a sort.
import { expect, test } from "vitest"
import { keyFrom } from "../../src/values/holes.ts"
import { canonicalArguments, taskKeyFor } from "../../src/values/keys.ts"

const user = { userId: "ann" }

test("taskKeyFor refuses a hole at any depth, and says where it is", () => {
  expect(() => taskKeyFor("digest", undefined)).toThrow("has undefined at [1],")
  expect(() => taskKeyFor("digest", { user: undefined })).toThrow("has undefined at [1].user,")
  expect(() => taskKeyFor("digest", [1, new Set([undefined])])).toThrow("has undefined at [1][1][0],")
})

test.for([
  [(it, page) => [it.id, page], [user, 1]],
  [(it, page) => [it.id, page], [user]],
  [(it, page) => [it.id, page ?? 1], [user]],
  [(it) => ({ id: it.id }), [user]],
  [({ id }) => ({ id }), [{ id: undefined }]],
  [(it) => ["inbox", [it.id]], [user]],
  [(it) => it.id, [user]],
  [(it) => new Map([["id", it.id]]), [user]],
])("the key %s has a hole for %j", ([key, args]) => {
  expect(() => keyFrom(key, args, "key")).toThrow(expect.objectContaining({ name: "InvalidInput" }))
})

test.for([
  [(a, b) => [a, b], [1]],
  [(a, b) => ({ a, b }), [1, undefined]],
  [(a, b = 2, c) => [a, b, c], [1]],
  [(a) => a, []],
  [(a, options) => [a, options?.limit, options?.sort?.trim()], [1]],
  [(...args) => args, [1, undefined, { to: [{ cc: undefined }] }]],
  [({ query, ...rest }) => [query.trim(), rest], [{ query: "a", limit: undefined }]],
  [(it) => [it.id ?? null], [user]],
])("the key %s has no hole for %j", ([key, args]) => {
  expect(keyFrom(key, args, "key")).toEqual(key(...args))
})

const [byAge, byName] = [
  { age: 1, name: 1 },
  { name: 1, age: 1 },
]
const ofRead = (arg) => canonicalArguments([arg], "args", { keepsSortOrder: true })
const ofWrite = (arg) => canonicalArguments([arg], "args")

test.for([
  (by) => ({ sort: by }),
  (by) => [{ $match: {} }, { $sort: by }],
  (by) => ({ order: { author: by } }),
  (by) => ({ include: { posts: { orderBy: [by] } } }),
])("the order of keys in %s counts for a read, and not for a write", (query) => {
  expect(ofWrite(query(byAge))).toBe(ofWrite(query(byName)))
  // The text of a write is also what version 0.1 stored a read under, whichever order it was made for.
  expect(new Set([ofRead(query(byAge)), ofRead(query(byName)), ofWrite(query(byAge))]).size).toBe(3)
})

test("a read keeps its key where no order can matter", () => {
  const query = { where: byName, sort: { age: 1 }, order: "asc" }
  expect(ofRead(query)).toBe(ofWrite(query))
})
