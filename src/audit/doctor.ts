// `reprise doctor`: what a store's history says is wrong or wasteful, and how to fix each thing.
import * as Effect from "effect/Effect"
import type { Engine } from "../engine/index.ts"
import { checked, type Inspection, type Scope, scopeOf } from "../inspect/request.ts"
import { type History, readHistory, type Watch } from "../store/history.ts"
import { type Uncovered, uncovered } from "./coverage.ts"

export interface Finding {
  readonly kind: "uncovered" | "watch" | "mismatch" | "doubt" | "shareable" | "costly"
  /** False for advice, which concerns speed alone. */
  readonly isProblem: boolean
  /** The key space, table, tool or receipt that it is about. */
  readonly subject: string
  readonly message: string
  readonly fix: string
}

const inSql = (text: string) => `'${text.replaceAll("'", "''")}'`
const inShell = (text: string) => (/^[\w.:-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`)

function ofSpace({ space, tools, near }: Uncovered): Finding {
  const readers = tools.length > 0 ? ` by ${tools.join(", ")}` : ""
  return {
    kind: "uncovered",
    isProblem: true,
    subject: space,
    message: `The key space "${space}" is read${readers}, but no write or watch has named one like it.`,
    fix: near
      ? `Did you mean "${near}"? Spell it that way in \`reads\`.`
      : "Name it in the `writes` of the tool that changes it, watch its table with reprise.watch, or give the read a `ttl`.",
  }
}

function ofWatch({ table, space, namespace, namespace_column: column, status, problem }: Watch): Finding {
  const tenant = column
    ? `, namespace_column => ${inSql(column)}`
    : namespace
      ? `, namespace => ${inSql(namespace)}`
      : ""
  const again = `select reprise.watch(${inSql(table)}, ${inSql(space)}${tenant});`
  return {
    kind: "watch",
    isProblem: true,
    subject: table,
    message: `The watch on ${table} is ${status}${problem ? ` (${problem})` : ""}, so its readers run live.`,
    fix:
      status === "missing"
        ? `If the table is gone for good, run: select reprise.unwatch(${inSql(table)}); Once it is back, run: ${again}`
        : `Install it again: ${again}`,
  }
}

function findingsIn([reads, written, roots, watches, shareable, costly, doubts, wrong]: History): Finding[] {
  const spaces = uncovered(
    reads,
    written.map(({ space }) => space),
    roots.map(({ root }) => root),
    watches,
  )
  return [
    ...spaces.map(ofSpace),
    ...watches.filter(({ status }) => status !== "watched").map(ofWatch),
    ...wrong.map(
      ({ tool, count }): Finding => ({
        kind: "mismatch",
        isProblem: true,
        subject: tool,
        message: `${count} of the stored results of ${tool} proved wrong in the last 7 days.`,
        fix: `Correct its \`reads\`, or give it a \`ttl\`. To see what differed, run: reprise mismatches ${inShell(tool)}`,
      }),
    ),
    ...doubts.map(
      ({ id, namespace, tool, try: latest }): Finding => ({
        kind: "doubt",
        isProblem: true,
        subject: id,
        message: `A write of ${tool} is in doubt, so it is refused until someone says how it ended.`,
        fix: `Find out whether it took effect. Then run this, or the same with --retry if it did not: reprise resolve ${id} --try ${latest} -n ${inShell(namespace)} --done`,
      }),
    ),
    ...shareable.map(
      ({ tool, repeats, ms }): Finding => ({
        kind: "shareable",
        isProblem: false,
        subject: tool,
        message: `${tool} repeated ${repeats} calls of other tasks and got the same results, which took ${Math.round(ms)} ms.`,
        fix: 'If its result does not depend on who calls it, give it `partition: "shared"`.',
      }),
    ),
    ...costly.map(
      ({ tool, lostMs }): Finding => ({
        kind: "costly",
        isProblem: false,
        subject: tool,
        message: `Caching ${tool} has cost ${Math.round(lostMs)} ms more than it saved.`,
        fix: "Give it `ttl: 0`, or call it as a plain function.",
      }),
    ),
  ]
}

export const doctor = (engine: Engine, scope: Scope = {}): Inspection<Finding[]> =>
  checked(() => Effect.map(readHistory(engine.store.database, scopeOf(engine, scope)), findingsIn))
