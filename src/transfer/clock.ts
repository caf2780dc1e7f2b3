// Moves another store's marks and stamps onto this store's clock.
//
// The numbers of two clocks cannot be compared. So the other store's whole history is placed before ours, by shifting it
// down until it ends below our lowest mark. Its order is kept, so each imported result stays as fresh or outdated as it
// was. Every write in this store, even one during the import, outdates the imported reads that it overlaps. Our own clock
// does not move, so no lock is needed.
import * as Option from "effect/Option"
import type { Read } from "../values/spaces.ts"
import type { Row } from "./format.ts"

/** The `seq` of an open mark. It has no number yet, so it is not moved. */
const OPEN = Number.MAX_SAFE_INTEGER

/** Text that is damaged stays as it is, and is a miss here as it was there. */
function rewritten<A>(json: string, change: (value: A) => unknown): string {
  const changed = Option.liftThrowable(() => JSON.stringify(change(JSON.parse(json) as A)))
  return Option.getOrElse(changed(), () => json)
}

/** `clock` is the file's highest mark, which becomes `floor`. A stamp above it means the same as a stamp equal to it. */
export function rebaser(clock: number, floor: number): (table: string, row: Row) => void {
  const move = (place: number) => Math.min(place, clock) - clock + floor
  return (table, row) => {
    if (table === "marks" && row.seq !== OPEN) row.seq = move(Number(row.seq))
    if (typeof row.stamp === "number") row.stamp = move(row.stamp)
    if (typeof row.probes === "string")
      row.probes = rewritten(row.probes, (probes: Record<string, number>) =>
        Object.fromEntries(Object.entries(probes).map(([tag, stamp]) => [tag, move(stamp)])),
      )
    if (typeof row.meta === "string")
      row.meta = rewritten(row.meta, (meta: { reads: Read[] }) => ({
        ...meta,
        reads: meta.reads.map(([space, stamp]) => [space, move(stamp)]),
      }))
  }
}
