// `reprise export` and `reprise import`.
import { randomBytes } from "node:crypto"
import { open, realpath, rename, rm, stat } from "node:fs/promises"
import * as Effect from "effect/Effect"
import type { Engine } from "../../engine/index.ts"
import { toPromise } from "../../promise/bridge.ts"
import { coreOf } from "../../promise/engine.ts"
import { codeOf } from "../../store/driver.ts"
import { keySearch } from "../../store/key-search.ts"
import { holdsNamespace } from "../../store/transfer/staging.ts"
import { exportStore } from "../../transfer/export.ts"
import { importStore } from "../../transfer/import.ts"
import { InvalidInput, NotRecorded } from "../../values/errors.ts"
import { count, counted } from "../format.ts"
import { inputOf } from "../input.ts"
import { wholeKey } from "../keys.ts"
import type { JsonFlag, StoreFlags } from "../options.ts"
import { harmless, note, printResult } from "../output.ts"
import { withProgress } from "../progress.ts"
import { untilSignalled } from "../signals.ts"
import { onStore, withEngine } from "../store.ts"
import { table } from "../table.ts"

type Flags = StoreFlags & JsonFlag
type Write = (text: string) => Promise<unknown>

const toStdout: Write = (text) =>
  new Promise((resolve, reject) => process.stdout.write(text, (error) => (error ? reject(error) : resolve(undefined))))

/** The file appears whole or not at all, so a failed export never destroys an earlier one. Only its owner may read it. */
async function toFile<A>(file: string, work: (write: Write) => Promise<A>): Promise<A> {
  const existing = await stat(file).catch(() => undefined)
  const target = existing?.isFile() ? await realpath(file) : file
  // A named pipe or a device is written to, and not replaced.
  const draft = existing && !existing.isFile() ? undefined : `${target}.${randomBytes(4).toString("hex")}.part`
  const handle = await open(draft ?? target, "w", 0o600).catch((error: unknown) => {
    throw new InvalidInput(file, `cannot be written (${codeOf(error)}). Name a file in a folder that exists.`)
  })
  try {
    const result = await work((text) => handle.appendFile(text))
    if (draft) await handle.sync().then(() => rename(draft, target))
    return result
  } finally {
    await handle.close()
    if (draft) await rm(draft, { force: true })
  }
}

/** `reprise export daily-report` would put the whole store into a file of that name. */
const refuseKeyAsFile = Effect.fnUntraced(function* ({ store, root }: Engine, file = "-") {
  if (file === "-" || /[./\\]/.test(file)) return
  if ((yield* keySearch(store.database, root.namespace, file).startingWith).length > 0)
    yield* new InvalidInput(file, `is a task key. Give it as --key ${file}, or the file as ./${file}.`)
})

/** A mistyped namespace must not put an empty export in the place of a backup. */
const refuseEmptyNamespace = Effect.fnUntraced(function* ({ store }: Engine, namespace: string | undefined) {
  if (namespace === undefined || (yield* holdsNamespace(store.database, namespace))) return
  yield* new NotRecorded({
    message: `Namespace "${namespace}" holds nothing to export. \`reprise list --all-namespaces\` shows those with recordings.`,
  })
})

export const exportTo = (file: string | undefined, flags: Flags & { key?: string[] }): Promise<void> =>
  untilSignalled(async (signal) => {
    const into = (write: Write) =>
      withProgress("Exporting", (onProgress) =>
        onStore(
          flags,
          Effect.fnUntraced(function* (engine) {
            yield* refuseKeyAsFile(engine, file)
            const keys = flags.key && (yield* Effect.forEach(flags.key, (typed) => wholeKey(engine, typed)))
            if (!keys) yield* refuseEmptyNamespace(engine, flags.namespace)
            const sink = (text: string) =>
              Effect.tryPromise({ try: () => write(harmless(text)), catch: (error) => error })
            return yield* exportStore(engine, sink, { namespace: flags.namespace, keys, onProgress })
          }),
          signal,
        ),
      )
    const summary = ({ trajectories = 0, receipts = 0, ...others }: Record<string, number>) => {
      const rows = Object.values(others).reduce((sum, n) => sum + n, 0)
      return `Exported ${counted(trajectories, "recording")}, ${counted(receipts, "receipt")} and ${counted(rows, "other row")}.`
    }
    if (file !== undefined && file !== "-") return printResult(flags, await toFile(file, into), summary)
    try {
      note(summary(await into(toStdout)))
    } catch (error) {
      if (codeOf(error) !== "EPIPE") throw error
    }
  })

export const importFrom = (file: string | undefined, flags: Flags): Promise<void> =>
  untilSignalled(async (signal) => {
    if (flags.namespace !== undefined)
      throw new InvalidInput(
        "--namespace",
        "cannot be used with an import, because rows keep their namespaces. Give it to `reprise export`.",
      )
    const source = inputOf(file, "A file to import")
    const imported = await withProgress("Importing", (onProgress) =>
      withEngine(flags, (engine) => toPromise(() => importStore(coreOf(engine), source, onProgress), signal)),
    )
    const rows = Object.entries(imported).map(([name, { rows, added }]) => [name, count(added), count(rows - added)])
    printResult(flags, imported, () => table(["TABLE", "IMPORTED", "SKIPPED"], rows))
  })
