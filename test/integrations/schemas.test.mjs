import assert from "node:assert/strict"
import { test } from "node:test"
import { jsonSchema, tool, zodSchema } from "ai"
import { wrapTools } from "reprise/agents"
import { z as z3 } from "zod/v3"
import { z } from "zod/v4"
import * as mini from "zod/v4/mini"
import { newEngine } from "./support.mjs"

const kinds = {
  "Zod 4": (field) => z.object({ [field]: z.string().default(() => crypto.randomUUID()) }),
  "Zod 4 with a date": (field) => z.object({ [field]: z.date() }),
  "Zod Mini": (field) => mini.object({ [field]: mini.string() }),
  "Zod 3": (field) => z3.object({ [field]: z3.string().regex(/a/) }),
  zodSchema: (field) => zodSchema(z.object({ [field]: z.string() })),
  jsonSchema: (field) => jsonSchema({ type: "object", required: [field] }),
}

for (const [kind, schemaOf] of Object.entries(kinds))
  await test(`the default version follows a schema: ${kind}`, async (t) => {
    const engine = newEngine(t)
    let runs = 0
    const ask = (field) =>
      wrapTools(
        { get: tool({ inputSchema: schemaOf(field), execute: () => ++runs }) },
        { get: { kind: "pure" } },
        { partition: "shared", engine },
      ).get.execute({}, {})
    assert.deepEqual([await ask("a"), await ask("a"), await ask("b")], [1, 1, 2])
  })
