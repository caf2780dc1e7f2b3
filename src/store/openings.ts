// A task as `reprise._open` answers with it.
import type { Cell } from "./driver.ts"
import { FIELD, type Marks, PART, parseMarks, ROW, rowsOf } from "./wire.ts"

export type Intent = "read" | "auto" | "hold" | "refresh"

export interface StoredTask {
  readonly lease: "none" | "held" | "busy"
  /** Changes whenever the recording does, and holds its head. Empty if there is none. */
  readonly tag: string
  readonly marks: Marks
  /** Rows of [meta, args, value]. The steps are left out if the caller knew the tag. */
  readonly resumes: string[][]
  readonly steps: string[][]
}

/** The answers to `count` requests, and the news that may follow them. */
export function parseOpenings(rows: readonly Cell[], count: number): { tasks: StoredTask[]; news: Cell } {
  const tasks: StoredTask[] = []
  for (let index = 0; index < rows.length; index++) {
    const row = rows[index] ?? ""
    if (row[0] === ROW) {
      const [meta = "", args = ""] = row.slice(1).split(FIELD)
      tasks.at(-1)?.steps.push([meta, args, rows[++index] ?? ""])
    } else if (tasks.length === count) return { tasks, news: row }
    else {
      const [lease, tag = "", marks, resumes] = row.split(PART)
      tasks.push({
        lease: lease as StoredTask["lease"],
        tag,
        marks: parseMarks(marks),
        resumes: rowsOf(resumes),
        steps: [],
      })
    }
  }
  return { tasks, news: null }
}

export function headOf(tag: string) {
  const [id, _stamp, stepCount, recordedAt, expiresAt, replayable, ...version] = tag.split(",")
  return {
    id: Number(id),
    stepCount: Number(stepCount),
    recordedAt: Number(recordedAt),
    expiresAt: Number(expiresAt),
    replayable: replayable === "t",
    version: version.join(","),
  }
}
