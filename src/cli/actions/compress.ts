// `reprise compress`. It is a filter: a pipe or a file gets the text exactly, and only a terminal gets it escaped.
import { statSync } from "node:fs"
import { compressText, expandJson } from "../../compress/index.ts"
import { MAX_TEXT_LENGTH } from "../../compress/input.ts"
import { InvalidInput } from "../../values/errors.ts"
import { messageOf } from "../../values/thrown.ts"
import { count, percent } from "../format.ts"
import { readText } from "../input.ts"
import type { JsonFlag } from "../options.ts"
import { note, print, printJson } from "../output.ts"
import { withProgress } from "../progress.ts"
import { type ScorerFlags, scorerOf } from "../scorer.ts"

interface Flags extends JsonFlag, ScorerFlags {
  readonly expand?: boolean
}

function emit(text: string): void {
  if (process.stdout.isTTY) print(text.replaceAll("\r\n", "\n").trimEnd())
  else process.stdout.write(text)
}

function expanded(text: string): string {
  try {
    return expandJson(text)
  } catch (error) {
    throw new InvalidInput("The text", `is not compressed JSON: ${messageOf(error)}`)
  }
}

export async function compress(file: string | undefined, flags: Flags): Promise<void> {
  const { expand, nli, json } = flags
  // In `--nli notes.txt` the flag took the file for its model, but a model is a name or a folder.
  if (file === undefined && typeof nli === "string" && statSync(nli, { throwIfNoEntry: false })?.isFile()) {
    return compress(nli, { ...flags, nli: true })
  }
  const text = await readText(file, "A file to compress", MAX_TEXT_LENGTH)
  if (expand) return emit(`${expanded(text)}\n`)
  const scorer = scorerOf(flags)
  const result = await withProgress("Compressing", () => compressText(text, { scorer }))
  const { originalTokens, compressedTokens, compressionRatio, factsKept, faithfulness, qualityReason } = result
  if (json) printJson(result)
  else {
    const quality = faithfulness === null ? "" : `, faithfulness ${faithfulness.toFixed(2)}`
    note(
      `${count(originalTokens)} tokens became ${count(compressedTokens)} (ratio ${compressionRatio.toFixed(2)}), ${percent(factsKept)} of facts kept${quality}.`,
    )
    emit(result.text)
  }
  if (scorer && faithfulness === null && text.trim() !== "") throw new Error(`It was not scored: ${qualityReason}`)
}
