// A commit as `reprise._commit` takes it.
import type { Probes } from "../values/spaces.ts"
import { jsonSet, line, ROW } from "./wire.ts"

export interface RecordingHead {
  readonly namespace: string
  readonly key: string
  readonly version: string
  readonly replayable: boolean
  readonly probes: Probes | undefined
  readonly acts: string | undefined
  readonly ms: number
  readonly validUntil: number
  readonly ttl: number
  /** The `once` writes that it holds or asked for, from receipt to tool. */
  readonly receipts: ReadonlyMap<string, string>
  /** Each step's row, and its result. */
  readonly steps: ReadonlyArray<readonly [row: string, result: string]>
}

/** What a commit adds to the per-call cache. */
export interface Publication {
  readonly entries: string[]
  /** Of those entries, and of the steps that are published. */
  readonly keys: string[]
}

export interface Run {
  readonly task: string
  readonly holder: string
  /** It may have left resumable steps. */
  readonly resumed: boolean
  /** Undefined if the stored one stays. */
  readonly recording: RecordingHead | undefined
}

function headOf(run: Run | undefined, entries: number): string {
  const { task, holder, resumed, recording } = run ?? {}
  const start = line(task, holder, recording?.steps.length ?? 0, entries, resumed ? "t" : "")
  if (!recording) return start
  const { namespace, key, version, replayable, probes, acts, ms, validUntil, ttl, receipts } = recording
  const lists = [jsonSet(receipts.keys()), jsonSet(receipts.values())]
  const flag = replayable ? "t" : "f"
  return line(start, ...lists, namespace, key, version, flag, probes?.json, probes?.stamp, acts, ms, validUntil, ttl)
}

/** Its part of each of the function's parameters. Without a run, it only publishes entries. */
export function commitRequest(run: Run | undefined, entries: readonly string[], prints: string): string[] {
  let rows = ""
  let results = ""
  for (const [row, result] of run?.recording?.steps ?? []) {
    rows += ROW + row
    results += ROW + result
  }
  return [headOf(run, entries.length), rows, results, entries.reduce((all, entry) => all + ROW + entry, ""), prints]
}

/** Heads have a separator between them. The rows of the other parts bring their own. */
export const commitParameters = (requests: ReadonlyArray<readonly string[]>): string[] =>
  [ROW, "", "", "", ""].map((separator, part) => requests.map((request) => request[part]).join(separator))
