// When root makes a file in another user's folder, the file is given to that user at once. Otherwise one
// `sudo reprise list` would leave files behind that the service cannot open.
import { lchownSync, statSync } from "node:fs"
import { dirname } from "node:path"

/** Call it on each file, folder or socket that has just been made. */
export function handOver(path: string): void {
  if (process.geteuid?.() !== 0) return
  try {
    const { uid, gid } = statSync(dirname(path))
    if (uid !== 0) lchownSync(path, uid, gid)
  } catch {
    // Some containers and network disks do not let root give files away. The store still works for root.
  }
}
