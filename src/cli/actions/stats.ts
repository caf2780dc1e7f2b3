// `reprise stats`.
import * as Effect from "effect/Effect"
import { stats as read, type Savings, type Stats, type StatsQuery } from "../../savings/report.ts"
import { money } from "../../values/labels.ts"
import { count, duration, percent } from "../format.ts"
import type { JsonFlag, StoreFlags } from "../options.ts"
import { note, oneLine, paragraphs, printResult } from "../output.ts"
import { onStore } from "../store.ts"
import { table } from "../table.ts"
import { otherNamespaces } from "./recordings.ts"

const figures = (savings: Savings) => [
  count(savings.calls),
  count(savings.hits),
  count(savings.misses),
  percent(savings.hitRate),
  percent(savings.avoidedShare),
  duration(savings.p50HitMs),
  duration(savings.p50MissMs),
  duration(savings.netSavedMs),
  money(savings.savedCost),
  count(savings.resultTokens),
  count(savings.savedInputTokens + savings.savedOutputTokens),
]

const measured = ["CALLS", "HITS", "MISSES", "HIT RATE", "AVOIDED", "P50 HIT", "P50 MISS"]
const estimated = ["NET TIME*", "COST*", "TOKENS*", "MODEL TOKENS*"]

function statsText({
  namespace,
  since,
  until,
  total,
  tools,
  toolCount,
  costly,
  discovery,
  plans,
  method,
}: Stats): string {
  const scope = `${namespace === null ? "Every namespace" : `Namespace "${namespace}"`}, from ${since ?? "the first call"} to ${until}`
  const { hits, misses, serversIndexed, toolsIndexed } = discovery
  const lists =
    hits + misses + serversIndexed > 0 &&
    `MCP tool lists, in all: ${count(hits)} hits, ${count(misses)} misses, ${count(serversIndexed)} servers and ${count(toolsIndexed)} tools indexed.`
  if (total.calls + total.checked === 0) return paragraphs(`${scope}: no calls.`, lists)
  const { savedInputTokens: input, savedOutputTokens: output } = total
  const rows = [...tools.map((tool) => [tool.tool, ...figures(tool)]), ["(all)", ...figures(total)]]
  return paragraphs(
    `${scope}.`,
    table(["TOOL", ...measured, ...estimated], rows),
    toolCount > tools.length && `These are the top ${count(tools.length)} of ${count(toolCount)} tools: raise --top.`,
    input + output > 0 && `Model tokens saved*: ${count(input)} in, ${count(output)} out.`,
    plans.readAhead + plans.wasted + plans.plannedTurns > 0 &&
      `Plans: ${count(plans.readAhead)} reads ahead and ${count(plans.plannedTurns)} planned turns saved* ${duration(plans.savedMs)}. ${count(plans.wasted)} wasted guesses took ${duration(plans.wastedMs)}.`,
    total.checked > 0 &&
      table(
        ["TOOL", "CHECKED", "WRONG"],
        tools
          .filter(({ checked }) => checked > 0)
          .map(({ tool, checked, wrong }) => [tool, count(checked), count(wrong)]),
      ),
    lists,
    costly.length > 0 && oneLine(`Caching costs more than it saves for: ${costly.join(", ")}. Consider ttl: 0.`),
    `* Estimated: time saved less overhead, money saved, tokens of the results served, and model tokens saved. ${method.statement}`
      .replace(/(.{1,100})(?: |$)/g, "$1\n")
      .trimEnd(),
  )
}

export async function stats(flags: StoreFlags & JsonFlag & StatsQuery): Promise<void> {
  const { since, until, top, allNamespaces } = flags
  const [found, elsewhere] = await onStore(flags, (engine) =>
    Effect.all([
      read(engine, { since, until, top, allNamespaces }),
      otherNamespaces(engine, flags.json || flags.namespace !== undefined || allNamespaces),
    ]),
  )
  printResult(flags, found, statsText)
  if (elsewhere) note(elsewhere)
}
