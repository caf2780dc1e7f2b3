// What a user may not expect of a step that is reused, and what to do about it. The trace and `why` show these.

import { tagsLeftBy, tagsOf } from "../../values/spaces.ts"
import { type Recorded, wasRecordedWithoutInputs } from "./outcome.ts"
import { ADD_INPUTS } from "./reason.ts"
import type { Recording } from "./recording.ts"

export const RESUMED_NOTE =
  'An earlier attempt made a `once` write and then failed, so its results are used again. If one of them was the fault, run the task with `mode: "refresh"` or `forget` it, and refuse such results with `cacheIf`.'

export const EMPTY_NOTE =
  "The recorded run made no calls. If it called tools through a shared queue, pool or emitter, they may have joined another task. Bind such a callback, as in `queue.add(task.bind(fn))`."

/** By tag, as in values/spaces.ts, the `once` write of the recording that left it. */
function ownWritesOf({ topLevel }: Recording): Map<string, string> {
  const tools = new Map<string, string>()
  for (const { acts, writes = [] } of topLevel) {
    const tool = acts?.find(([, , act]) => act)?.[1]
    if (tool) for (const tag of writes.flatMap(tagsLeftBy)) tools.set(tag, tool)
  }
  return tools
}

/** Gives a function from a replayed step of this recording to its note, if it has one. */
export function notesOn(recording: Recording): (row: Recorded) => string | undefined {
  const ownWrites = ownWritesOf(recording)
  const lastWrite = recording.topLevel.findLast(({ acts }) => acts)?.position ?? -1
  return (row) => {
    if (wasRecordedWithoutInputs(row))
      return `It is replayed because the steps before it gave the same results. Other variables that it uses are not seen. ${ADD_INPUTS}.`
    if (row.kind === "write")
      return "It has a receipt under this task key, so it does not run again. A new piece of work needs a new task key."
    const tags = row.position < lastWrite ? row.reads.flatMap(([space]) => tagsOf(space)) : []
    const write = tags.map((tag) => ownWrites.get(tag)).find(Boolean)
    return (
      write &&
      `It shows the data as it was before this task's own write ${write}. A new piece of work needs a new task key.`
    )
  }
}
