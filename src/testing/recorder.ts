// Recording a fixture: the test runs live, with stand-ins for personal data, and what it recorded is written to a file.
import { mkdir, writeFile } from "node:fs/promises"
import { dirname } from "node:path"
import { crc32 } from "node:zlib"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Result from "effect/Result"
import { type Definition, type Engine, type Interceptor, keepForOffline, preserve, revive } from "../engine/index.ts"
import { toPromise } from "../promise/bridge.ts"
import { exportStore } from "../transfer/export.ts"
import { type Header, Reader, type Row, Writer } from "../transfer/format.ts"
import { decode, encode, shownForm } from "../values/codec.ts"
import { asFlavour, flavourOf, isStream, joinChunks, splitChunks } from "../values/stream.ts"
import type { Pseudonyms } from "./pseudonyms.ts"

type Change = (copy: unknown) => unknown

function changeText(text: string, change: Change): string {
  const stream = splitChunks(text)
  if (!stream) return Result.getOrThrow(encode(change(decode(text))))
  const chunks = stream.texts.map((chunk) => changeText(chunk, change))
  return joinChunks(stream.flavour, chunks)
}

/** The value itself if the change leaves it as it is, or if it cannot be stored and so never reaches the file. */
function changeValue(value: unknown, change: Change, output?: Definition["output"]): unknown {
  const text = Result.getOrUndefined(preserve(value, output))
  const changed = text && changeText(text, change)
  if (!changed || changed === text) return value
  const unfit = () =>
    new Error("A stand-in for personal data does not fit the tool's `output` schema. Change `scrub` or the schema.")
  return Option.getOrThrowWith(revive(changed, output), unfit)
}

function swapping(pseudonyms: Pseudonyms): Interceptor {
  const reveal = (arg: unknown) => changeValue(arg, (copy) => pseudonyms.reveal(copy))
  return ({ parent, definition: { model, output, stream } }, args, invoke) => {
    const running = invoke(args.map(reveal))
    // A tool goes on working with the real results of the tools inside it. A model has seen only stand-ins.
    if (parent || model !== undefined) return running
    const hide = (result: unknown) => changeValue(result, (copy) => pseudonyms.hide(copy), output)
    async function* hideEach(chunks: AsyncIterable<unknown>) {
      for await (const chunk of chunks) yield hide(chunk)
    }
    return Effect.map(running, (result) =>
      stream && isStream(result) ? asFlavour(flavourOf(result), hideEach(result)) : hide(result),
    )
  }
}

/** Scrubs a stored row. Real values remain in it if the test spelt them out itself, or if it is a step inside a tool. */
function scrubbed(row: Row, pseudonyms: Pseudonyms): Row {
  const hide: Change = (copy) => pseudonyms.hide(copy)
  const clean: Row = { ...row }
  // These columns hold key spaces, which may name a person. Offline mode does not need them.
  for (const column of ["probes", "stamp"]) if (column in row) clean[column] = null
  for (const column of ["args", "key_parts"])
    if (typeof row[column] === "string") clean[column] = changeText(row[column], hide)
  if (typeof row.task_key === "string") clean.task_key = pseudonyms.hideText(row.task_key)
  if (typeof row.meta !== "string" || typeof row.value !== "string") return clean

  const meta = JSON.parse(row.meta) as Row
  const isInside = meta.parent !== undefined && meta.kind !== "step"
  const value = row.value && changeText(row.value, isInside ? hide : (copy) => pseudonyms.hideTexts(copy))
  for (const field of ["reads", "writes", "reason", "barred"]) meta[field] = pseudonyms.hideTexts(meta[field])
  const shown = "shown" in row && { shown: (value && shownForm(value)) || null }
  return { ...clean, ...shown, value, meta: JSON.stringify({ ...meta, sum: crc32(value) }) }
}

/** Offline mode reads nothing else. An entry with a "#" is that of a call outside a task. */
const isNeeded = (table: string, row: Row) =>
  table === "entries" ? String(row.key).includes("#") : table === "trajectories" || table === "steps"

/** Starts to record. The function that it returns writes the file, unless there is nothing to keep. */
export function record(engine: Engine, path: string, pseudonyms: Pseudonyms | undefined): () => Promise<void> {
  const kept: Array<Promise<void>> = []
  engine.observers.add({
    onStep: (step) => {
      if (!step.run && !step.parent) kept.push(toPromise(() => keepForOffline(engine, step)))
    },
  })
  if (pseudonyms) engine.intercept = swapping(pseudonyms)

  return async () => {
    await Promise.all(kept)
    const reader = new Reader()
    const rows: Array<{ table: string; row: Row }> = []
    await toPromise(() =>
      exportStore(engine, (text) => Effect.sync(() => rows.push(...reader.push(Buffer.from(text))))),
    )
    const needed = rows.filter(({ table, row }) => isNeeded(table, row))
    if (needed.length === 0) return
    // A first pass learns every personal value, since a later row may name one that an earlier row only mentions.
    if (pseudonyms) for (const { row } of needed) scrubbed(row, pseudonyms)
    const { schema, exportedAt, namespace, clock } = reader.header as Header
    const writer = new Writer()
    const header = writer.header({ schema, exportedAt, namespace, clock, rows: needed.length })
    const lines = needed.map(({ table, row }) => writer.row(table, pseudonyms ? scrubbed(row, pseudonyms) : row))
    await mkdir(dirname(path), { recursive: true })
    await writeFile(path, [header, ...lines])
  }
}
