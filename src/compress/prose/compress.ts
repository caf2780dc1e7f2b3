// Compresses text that is not JSON: filler first, so that sentences which differ only by it count as repeats.
import type { CountTokens } from "../tokens.ts"
import { type Dropped, type Edit, legendLine } from "./edit.ts"
import { removeFiller } from "./filler.ts"
import { foldRuns, referToRepeats } from "./repeats.ts"
import { segmentsOf } from "./segments.ts"
import { abbreviateTerms } from "./terms.ts"

export interface Prose {
  readonly text: string
  readonly dropped: readonly Dropped[]
  readonly legend: Readonly<Record<string, string>>
}

const SHORT_FORM = /[§¶†]\d+|(?<![\p{L}\p{N}])\p{Lu}{2,6}(?![\p{L}\p{N}])/gu

function heading(legend: Prose["legend"]): string {
  const lines = Object.entries(legend).map(([short, long]) => legendLine(short, long))
  return lines.length ? `Legend:\n${lines.join("")}\n` : ""
}

export function compressProse(original: string, countTokens: CountTokens): Prose {
  const dropped = new Map<string, Dropped>()
  const edit: Edit = {
    original,
    countTokens,
    legend: new Map(),
    drop(kind, text, count) {
      dropped.set(kind + text, { kind, text, count: count + (dropped.get(kind + text)?.count ?? 0) })
    },
  }
  const steps = [removeFiller, foldRuns, referToRepeats, abbreviateTerms]
  const segments = steps.reduce((current, step) => step(current, edit), segmentsOf(original))
  const legend = Object.fromEntries(edit.legend)
  const body = segments.map(({ text, gap }) => text + gap).join("")
  // If the text is nothing but pleasantries, they are its message, so it stays as it is.
  if (body.trim() === "") return { text: original, dropped: [], legend: {} }
  return { text: heading(legend) + body, dropped: [...dropped.values()], legend }
}

/** The compressed text as a reader understands it: the legend applied and taken away. */
export function applyLegend({ text, legend }: Prose): string {
  return text.slice(heading(legend).length).replace(SHORT_FORM, (short) => legend[short] ?? short)
}
