// `reprise list`, `runs`, `show`, `why` and `diff`.
import * as Effect from "effect/Effect"
import type { Engine } from "../../engine/index.ts"
import * as inspect from "../../inspect/index.ts"
import { InvalidInput, NotRecorded } from "../../values/errors.ts"
import { labelOf } from "../../values/labels.ts"
import { limits } from "../../values/limits.ts"
import { keyOfWords, noRecording } from "../keys.ts"
import type { JsonFlag, StoreFlags } from "../options.ts"
import { note, oneLine, paragraphs, printJson, printPage, printResult } from "../output.ts"
import { failureText, runTable } from "../run-views.ts"
import { onStore } from "../store.ts"
import { diffText, listText, showText, whyText } from "../views.ts"

interface Flags extends StoreFlags, JsonFlag {
  readonly full?: boolean
}

/** A hint that other namespaces exist, if any do. */
export const otherNamespaces = (engine: Engine, isNeedless: boolean | undefined): inspect.Inspection<string> =>
  Effect.map(isNeedless ? Effect.succeed([]) : inspect.namespaces(engine), (all) =>
    all.some(({ namespace }) => namespace !== engine.root.namespace)
      ? "The store has other namespaces: add --all-namespaces."
      : "",
  )

export async function list(words: string[], flags: Flags & inspect.ListOptions): Promise<void> {
  const { status, limit, cursor, allNamespaces } = flags
  const search = words.join(" ")
  const { page, elsewhere, failed } = await onStore(
    flags,
    Effect.fnUntraced(function* (engine) {
      const page = yield* inspect.list(engine, { search, status, limit, cursor, allNamespaces })
      const elsewhere = page.items.length > 0 ? "" : yield* otherNamespaces(engine, allNamespaces)
      // A task that has only ever failed has no recording, and is often the one that is sought.
      const query = { search, allNamespaces, outcome: "failed", limit: 1 } as const
      return {
        page,
        elsewhere,
        failed: search && !flags.json ? (yield* inspect.runs(engine, query)).items[0] : undefined,
      }
    }),
  )
  printPage(flags, page, (items) => listText(items, allNamespaces === true), `No recordings. ${elsewhere}`)
  if (failed) note(oneLine(`A run of ${labelOf(failed)} failed. \`reprise runs\` with the same words lists the runs.`))
}

export async function runs(words: string[], flags: Flags & inspect.RunsOptions): Promise<void> {
  const { outcome, limit, cursor, allNamespaces } = flags
  const { page, elsewhere } = await onStore(
    flags,
    Effect.fnUntraced(function* (engine) {
      const page = yield* inspect.runs(engine, { search: words.join(" "), outcome, limit, cursor, allNamespaces })
      return { page, elsewhere: page.items.length > 0 ? "" : yield* otherNamespaces(engine, allNamespaces) }
    }),
  )
  const columns = {
    ...(allNamespaces && { NAMESPACE: (run: inspect.Run) => run.namespace }),
    TASK: labelOf,
    ...(outcome === "failed" && { RUN: (run: inspect.Run) => run.id }),
  }
  printPage(flags, page, (items) => runTable(items, columns), `No runs. ${elsewhere}`)
}

/** A program is never handed part of a value. */
const sizeFor = ({ full, json }: Flags): inspect.DiffOptions =>
  full || json ? { maxBytes: 8 * limits.resultBytes, maxDifferences: inspect.MAX_DIFFERENCES } : {}

const onKey = <A>(
  words: string[],
  flags: Flags,
  look: (engine: Engine, key: string) => Effect.Effect<A | undefined, unknown>,
): Promise<A> =>
  onStore(
    flags,
    Effect.fnUntraced(function* (engine) {
      const key = yield* keyOfWords(engine, words)
      return (yield* look(engine, key)) ?? (yield* noRecording(engine, key))
    }),
  )

async function showRun(id: string, flags: Flags): Promise<void> {
  const scope = { namespace: flags.namespace, allNamespaces: true }
  const run = await onStore(flags, (engine) => inspect.failedRun(engine, id.trim(), scope))
  if (!run) throw new NotRecorded({ message: "No failed run has this id. `reprise runs --outcome failed` lists them." })
  printResult(flags, run, () => failureText(run, flags.full))
}

async function showResult(words: string[], position: number, flags: Flags): Promise<void> {
  const { result } = await onKey(words, flags, (engine, key) =>
    Effect.filterOrFail(
      inspect.result(engine, key, { position }),
      (found) => found !== undefined,
      () => new NotRecorded({ message: oneLine(`No step ${position} is recorded under "${key}".`) }),
    ),
  )
  printJson(result)
}

export async function show(words: string[], flags: Flags & { step?: number; run?: string }): Promise<void> {
  if ((words.length === 0) === (flags.run === undefined))
    throw new InvalidInput("reprise show", "takes either a key or --run, as in: reprise show daily-report")
  if (flags.run !== undefined) return showRun(flags.run, flags)
  if (flags.step !== undefined) return showResult(words, flags.step, flags)
  const recording = await onKey(words, flags, (engine, key) => inspect.show(engine, key, sizeFor(flags)))
  printResult(flags, recording, () => showText(recording, flags.full === true))
}

export async function why(words: string[], flags: Flags): Promise<void> {
  const found = await onKey(
    words,
    flags,
    Effect.fnUntraced(function* (engine, key) {
      const answer = yield* inspect.why(engine, key)
      const [last] = answer.runs
      return { ...answer, failure: (last?.outcome === "failed" && (yield* inspect.failedRun(engine, last.id))) || null }
    }),
  )
  // The writes in doubt are listed once, with the next run.
  printResult(flags, found, ({ failure }) =>
    paragraphs(failure !== null && failureText({ ...failure, inDoubt: [] }), whyText(found)),
  )
}

export async function diff(words: string[], flags: Flags): Promise<void> {
  const found = await onKey(words, flags, (engine, key) => inspect.diff(engine, key, sizeFor(flags)))
  printResult(flags, found, () => diffText(found, flags.full === true))
}
