// `reprise mismatches` and `reprise doctor`.
import { doctor as examine, type Finding } from "../../audit/doctor.ts"
import { mismatches as list } from "../../inspect/index.ts"
import type { Paging, Scope } from "../../inspect/request.ts"
import { exitCodes } from "../../values/statuses.ts"
import { mismatchText } from "../mismatch-view.ts"
import type { JsonFlag, StoreFlags } from "../options.ts"
import { lines, paragraphs, printPage, printResult } from "../output.ts"
import { onStore } from "../store.ts"

type Flags = StoreFlags & JsonFlag

export async function mismatches(words: readonly string[], flags: Flags & Paging): Promise<void> {
  const { limit, cursor, allNamespaces } = flags
  const page = await onStore(flags, (engine) => list(engine, { search: words.join(" "), limit, cursor, allNamespaces }))
  const footer = ({ foundAt, foundBy, namespace }: (typeof page.items)[number]) =>
    lines(`  found ${foundAt} by ${foundBy}${allNamespaces ? ` in "${namespace}"` : ""}`)
  const text = (items: typeof page.items) =>
    paragraphs(...items.map((each) => `${mismatchText(each)}\n${footer(each)}`))
  printPage(flags, page, text, "No mismatch has been found. `reprise audit job.ts` looks for them.")
}

const findingText = ({ isProblem, message, fix }: Finding) =>
  lines(`${isProblem ? "Problem" : "Advice"}: ${message}`, `  Fix: ${fix}`)

export async function doctor(flags: Flags & Scope): Promise<void> {
  const findings = await onStore(flags, (engine) => examine(engine, { allNamespaces: flags.allNamespaces }))
  printResult(flags, { findings }, () => paragraphs(...findings.map(findingText)) || "Nothing to fix.")
  if (findings.some(({ isProblem }) => isProblem)) process.exitCode = exitCodes.failed
}
