// `reprise plan`.
import * as Effect from "effect/Effect"
import { type PlanSummary, plans } from "../../inspect/index.ts"
import { NotRecorded } from "../../values/errors.ts"
import { count } from "../format.ts"
import type { JsonFlag, StoreFlags } from "../options.ts"
import { note, oneLine, print, printJson, printResult } from "../output.ts"
import { onStore } from "../store.ts"
import { table } from "../table.ts"

type Flags = StoreFlags & JsonFlag

function planText({ job, lines }: PlanSummary): string {
  if (lines.length === 0) return oneLine(`Nothing is planned for ${job} yet. Three runs have to agree on a call.`)
  const rows = lines.map(({ turn, tool, rule, status, runs, guessed, used }) => [
    turn === null ? "read ahead" : `turn ${turn}`,
    status,
    count(runs),
    count(guessed),
    count(used),
    `\`${tool}\`: ${rule}`,
  ])
  return table(["AS", "STATUS", "RUNS", "GUESSED", "USED", "CALL"], rows)
}

async function listJobs(flags: Flags): Promise<void> {
  const page = await onStore(flags, (engine) => plans(engine, { limit: 10_000 }))
  if (flags.json) return printJson(page)
  if (page.items.length === 0) return note("No job has a plan. Give withTask or a model the option `plan: true`.")
  const active = ({ lines }: PlanSummary) => count(lines.filter(({ status }) => status === "active").length)
  print(
    table(
      ["JOB", "ACTIVE", "UPDATED"],
      page.items.map((plan) => [plan.job, active(plan), plan.updatedAt]),
    ),
  )
}

export async function plan(job: string | undefined, flags: Flags): Promise<void> {
  if (job === undefined) return listJobs(flags)
  const found = await onStore(
    flags,
    Effect.fnUntraced(function* (engine) {
      const [plan] = job === "" ? [] : (yield* plans(engine, { job })).items
      const message = `The job "${oneLine(job)}" has no plan in namespace "${engine.root.namespace}". \`reprise plan\` lists the jobs that have one.`
      return plan ?? (yield* new NotRecorded({ message }))
    }),
  )
  printResult(flags, found, planText)
}
