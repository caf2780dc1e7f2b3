// Both ends of the link between `reprise schedule` and the process in which it runs a slot. A process of its own gives
// top-level code a fresh start, keeps a busy job from starving the heartbeat, and can be killed.
import { fork } from "node:child_process"
import { once } from "node:events"
import { clearTimeout, setTimeout } from "node:timers"
import { ReportedFailure } from "../../schedule/failed-job.ts"
import type { Job, Slot } from "../../schedule/slot.ts"
import { SECOND } from "../../values/limits.ts"
import { messageOf } from "../../values/thrown.ts"

/** How long a job that is told to stop may take to finish a write. */
export const WRITE_GRACE_MS = 5 * SECOND
const KILL_AFTER_MS = WRITE_GRACE_MS + 3 * SECOND

/** Runs this command with `args`, once for each attempt. */
export const inProcess =
  (args: readonly string[]): Job =>
  async ({ signal, ...slot }) => {
    const child = fork(new URL("./cli.js", import.meta.url), args, {
      env: { ...process.env, REPRISE_SLOT: JSON.stringify(slot) },
      stdio: ["ignore", "inherit", "inherit", "ipc"],
    })
    let problem: string | undefined
    let killer: NodeJS.Timeout | undefined
    child.on("message", (message: { problem?: string } | null) => (problem ??= message?.problem))
    const halt = () => {
      child.send({ halt: messageOf(signal.reason) }, () => {})
      killer = setTimeout(() => child.kill("SIGKILL"), KILL_AFTER_MS)
    }
    signal.addEventListener("abort", halt)
    const [code, killedBy] = (await once(child, "close")) as [number | null, string | null]
    clearTimeout(killer)
    if (code === 0) return
    signal.throwIfAborted()
    throw problem === undefined
      ? new Error(`the job's process ended with ${killedBy ?? `exit code ${code}`}`)
      : new ReportedFailure(problem)
  }

let isScheduled = false

/** The slot, if a scheduler started this process. A job never outlives its scheduler, whose slot passes to another. */
export function joinScheduler(halt: (reason: string) => void): Omit<Slot, "signal"> | undefined {
  const text = process.env.REPRISE_SLOT
  delete process.env.REPRISE_SLOT
  if (!text) return undefined
  if (!process.connected) throw new Error("The scheduler of this job is gone.")
  isScheduled = true
  process.on("message", (message: { halt: string }) => halt(message.halt))
  process.on("disconnect", () => halt("its scheduler is gone"))
  process.channel?.unref()
  const slot = JSON.parse(text) as Omit<Slot, "signal">
  return { ...slot, at: new Date(slot.at) }
}

export function tellScheduler(problem: string): void {
  if (isScheduled && process.connected) process.send?.({ problem })
}
