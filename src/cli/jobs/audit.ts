// What `reprise audit` adds to `reprise run`: it collects the mismatches, and ends with them and its own summary.
import { subscribe } from "node:diagnostics_channel"
import { isCacheable, type Observer } from "../../engine/index.ts"
import type { Difference } from "../../inspect/index.ts"
import type { NewMismatch } from "../../store/mismatches.ts"
import { exitCodes } from "../../values/statuses.ts"
import { mismatchText, type ShownMismatch } from "../mismatch-view.ts"
import { oneLine, paragraphs, print } from "../output.ts"

export class AuditReport implements Observer {
  readonly #mismatches = new Map<string, ShownMismatch>()
  #hits = 0
  #checked = 0

  constructor() {
    subscribe("reprise:mismatch", (message) => {
      const { id, tool, args, task_key: key = null, reads, differences } = message as NewMismatch
      const parsed = { args: JSON.parse(args) as unknown, differences: JSON.parse(differences) as Difference[] }
      this.#mismatches.set(id, { tool, key, reads: [...reads], ...parsed })
    })
  }

  readonly onCheck = (): void => {
    this.#checked++
  }

  readonly onStep: Observer["onStep"] = ({ source, definition }) => {
    if (source !== "live" && isCacheable(definition.kind)) this.#hits++
  }

  /** `code` and `error` are the job's own. An audit that checked nothing has proved nothing, so it fails too. */
  end(job: string, code: number, error: string | undefined, asJson: boolean | undefined): number {
    const mismatches = [...this.#mismatches.values()]
    const [checked, unchecked] = [this.#checked, Math.max(0, this.#hits - this.#checked)]
    const isEmpty = code === 0 && checked === 0
    const exitCode = mismatches.length > 0 ? exitCodes.mismatch : isEmpty ? exitCodes.notFound : code
    const problem = isEmpty
      ? "no stored result could be checked. Run the job first, with the same date and arguments"
      : error
    const summary = `${job}: ${checked} checked, ${mismatches.length} wrong, ${unchecked} could not be checked`
    print(
      asJson
        ? JSON.stringify({ job, ok: exitCode === 0, exitCode, error: problem, checked, unchecked, mismatches })
        : paragraphs(...mismatches.map(mismatchText), oneLine(problem ? `${summary}; ${problem}` : summary)),
    )
    return exitCode
  }
}
