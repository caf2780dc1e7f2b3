// `reprise invalidate`, `forget`, `resolve` and `prune`.
import * as Effect from "effect/Effect"
import * as admin from "../../engine/index.ts"
import { markOutside } from "../../engine/index.ts"
import { receipts } from "../../inspect/index.ts"
import * as retention from "../../runtime/retention.ts"
import { holdsResults } from "../../store/transfer/staging.ts"
import { toMillisOr } from "../../values/duration.ts"
import { InvalidInput } from "../../values/errors.ts"
import { toSpaces } from "../../values/spaces.ts"
import { messageOf } from "../../values/thrown.ts"
import { count } from "../format.ts"
import { noRecording } from "../keys.ts"
import type { JsonFlag, StoreFlags } from "../options.ts"
import { note, oneLine, print, printJson, printResult } from "../output.ts"
import { withProgress } from "../progress.ts"
import { doubtText } from "../run-views.ts"
import { onStore } from "../store.ts"
import { table } from "../table.ts"

type Flags = StoreFlags & JsonFlag

/** An argument may be a padded key space or a list of them. But a key space may hold spaces and commas, so every reading counts. */
const readings = (typed: string): string[] =>
  [typed, typed.trim(), ...typed.split(/[,\r\n]/).map((part) => part.trim())].filter((space) => space !== "")

export async function invalidate(typed: string[], flags: Flags & { allNamespaces?: boolean }): Promise<void> {
  const spaces = [...new Set(toSpaces(typed.flatMap(readings), "The key spaces"))]
  const namespace = await onStore(
    flags,
    Effect.fnUntraced(function* (engine) {
      const namespace = flags.allNamespaces ? null : engine.root.namespace
      yield* markOutside(engine, namespace ?? "", spaces, "reprise invalidate")
      if (namespace !== null && !(yield* holdsResults(engine.store.database, namespace)))
        note(`Namespace "${namespace}" holds no results. Name another with --namespace, or use --all-namespaces.`)
      return namespace
    }),
  )
  const where = namespace === null ? "every namespace" : `namespace "${namespace}"`
  printResult(flags, { namespace, spaces }, () => oneLine(`Invalidated ${spaces.join(", ")} in ${where}.`))
}

/** It needs the whole key, because a script's `forget report-1` must never drop `report-10`. */
export async function forget(key: string, flags: Flags): Promise<void> {
  await onStore(flags, (engine) =>
    Effect.flatMap(admin.forget(engine, undefined, key), (wasThere) =>
      wasThere ? Effect.void : noRecording(engine, key),
    ),
  )
  printResult(flags, { forgotten: key }, () => oneLine(`Forgot ${key}. Its receipts stay.`))
}

async function listDoubts(flags: Flags): Promise<void> {
  const options = { state: "doubt", namespace: flags.namespace, allNamespaces: true, limit: 10_000 } as const
  const page = await onStore(flags, (engine) => receipts(engine, options))
  if (flags.json) return printJson(page)
  if (page.items.length === 0) return note("No write is in doubt.")
  print(doubtText(page.items))
  if (page.next) note("There are more: see the view reprise.receipts.")
  note("Find out whether each took effect, then run `reprise resolve RECEIPT --try N` with --done or --retry.")
}

function parseResult(json: string): unknown {
  const exact = (_: string, value: unknown) => {
    if (Number.isInteger(value) && !Number.isSafeInteger(value)) throw new Error("a number would lose digits")
    return value
  }
  try {
    return JSON.parse(json, exact)
  } catch (error) {
    throw new InvalidInput("--result", `is not JSON (${messageOf(error)}). Quote a string: --result '"sent"'.`)
  }
}

export async function resolve(
  receipt: string | undefined,
  flags: Flags & { done?: boolean; retry?: boolean; result?: string; try?: number; correct?: boolean },
): Promise<void> {
  const outcome = flags.done ? "done" : flags.retry ? "retry" : undefined
  if (receipt === undefined && !outcome && flags.result === undefined) return listDoubts(flags)
  if (receipt === undefined) throw new InvalidInput("The receipt", "is missing. `reprise resolve` lists them.")
  if (!outcome) throw new InvalidInput("The outcome", "is missing. Add --done if it took effect, or --retry if not.")
  const result = flags.result === undefined ? undefined : parseResult(flags.result)
  await onStore(flags, (engine) =>
    admin.resolve(engine, receipt.trim(), {
      outcome,
      result,
      try: flags.try,
      correct: flags.correct,
      namespace: flags.namespace,
    }),
  )
  printResult(flags, { receipt, outcome }, () =>
    outcome === "done" ? "Settled as done: it will not run again." : "Settled as not done: the next try runs it.",
  )
  if (outcome === "done" && result === undefined && !flags.json)
    note("You gave no result. If the job uses one, run this again with --result JSON.")
}

export async function prune(flags: Flags & retention.PruneOptions): Promise<void> {
  const { namespace, olderThan } = flags
  if (namespace !== undefined)
    throw new InvalidInput("--namespace", "cannot be used with prune, which covers every namespace. Leave it out.")
  toMillisOr(olderThan, "--older-than", undefined)
  const pruned = await withProgress("Pruning", () => onStore(flags, (engine) => retention.prune(engine, { olderThan })))
  const rows = Object.entries(pruned).flatMap(([kind, n]: [string, number]) => (n > 0 ? [[kind, count(n)]] : []))
  printResult(flags, pruned, () => (rows.length > 0 ? table(["KIND", "REMOVED"], rows) : "Nothing is past retention."))
}
