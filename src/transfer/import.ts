// Reading an export into a store: all of it in one transaction, or none of it.
import { createReadStream } from "node:fs"
import * as Effect from "effect/Effect"
import type { Engine } from "../engine/index.ts"
import type { StoreError } from "../store/database.ts"
import { schemaVersion } from "../store/migrate.ts"
import { carried } from "../store/transfer/carried.ts"
import { PAGE_BYTES, PAGE_ROWS, type Staging, withStaging } from "../store/transfer/staging.ts"
import { InvalidInput } from "../values/errors.ts"
import { messageOf } from "../values/thrown.ts"
import { rebaser } from "./clock.ts"
import type { Progress } from "./export.ts"
import { damaged, type Header, type Line, Reader } from "./format.ts"

/** By table: the rows in the file, and those that the store took. */
export type Imported = Record<string, { rows: number; added: number }>

interface Page {
  readonly header: Header
  readonly lines: Line[]
}

const tables = new Set(carried.map(({ name }) => name))

/** Gives at least one page, and the last only once the whole file has proved sound. */
async function* pagesOf(source: string | AsyncIterable<Uint8Array>): AsyncGenerator<Page, void> {
  const reader = new Reader()
  let lines: Line[] = []
  let bytes = 0
  const page = (): Page => {
    const header = reader.header as Header
    if (header.schema > schemaVersion) throw damaged(1, "comes from a newer schema. Upgrade Reprise")
    const unknown = lines.find(({ table }) => !tables.has(table))
    if (unknown)
      throw damaged(unknown.number, `belongs to the table ${JSON.stringify(unknown.table)}, which this release lacks`)
    const full = { header, lines }
    lines = []
    bytes = 0
    return full
  }
  for await (const chunk of typeof source === "string" ? createReadStream(source) : source) {
    lines = lines.concat(reader.push(chunk as Uint8Array))
    bytes += (chunk as Uint8Array).length
    if (lines.length >= PAGE_ROWS || (bytes >= PAGE_BYTES && lines.length > 0)) yield page()
  }
  lines.push(...reader.end())
  yield page()
}

/** Gives each recording an id of this store's. `ids` holds those of the pages before. */
const renumber = Effect.fnUntraced(function* (staging: Staging, lines: readonly Line[], ids: Map<unknown, number>) {
  const places = lines.flatMap(({ table, row }) =>
    (table === "trajectories" ? ["previous", "recording"] : table === "steps" ? ["recording"] : [])
      .filter((column) => row[column] !== null)
      .map((column) => ({ row, column })),
  )
  const unseen = [...new Set(places.map(({ row, column }) => row[column]))].filter((id) => !ids.has(id))
  if (unseen.length > 0) (yield* staging.newRecordings(unseen.length)).forEach((id, i) => ids.set(unseen[i], id))
  for (const { row, column } of places) row[column] = ids.get(row[column])
})

/** `source` is a file's path or its bytes. The rows keep their namespaces, whatever the engine's is. */
export const importStore = Effect.fnUntraced(function* (
  engine: Engine,
  source: string | AsyncIterable<Uint8Array>,
  onProgress?: Progress,
): Effect.fn.Return<Imported, StoreError> {
  const pages = pagesOf(source)
  const next = Effect.tryPromise({
    try: async () => (await pages.next()).value || undefined,
    catch: (error) =>
      error instanceof InvalidInput ? error : new InvalidInput("The export", `cannot be read: ${messageOf(error)}.`),
  })
  // A wrong file is refused before a store is made for it.
  const first = (yield* next) as Page

  const load = Effect.fnUntraced(function* (staging: Staging) {
    const floor = yield* staging.open
    const rebase = rebaser(first.header.clock, floor)
    const ids = new Map<unknown, number>()
    const counts = new Map<string, number>()
    let done = 0
    for (let page: Page | undefined = first; page; page = yield* next) {
      yield* renumber(staging, page.lines, ids)
      const rows = page.lines.map(({ number, table, row }) => {
        rebase(table, row)
        counts.set(table, (counts.get(table) ?? 0) + 1)
        return { n: number, table, json: JSON.stringify(row) }
      })
      yield* staging.add(rows)
      done += rows.length
      onProgress?.(done, first.header.rows)
    }
    const added = yield* staging.apply(done, floor)
    return Object.fromEntries([...counts].map(([table, rows]) => [table, { rows, added: added[table] ?? 0 }]))
  })
  const closeSource = Effect.sync(() => void pages.return().catch(() => {}))
  return yield* Effect.ensuring(withStaging(engine.store.database, load), closeSource)
})
