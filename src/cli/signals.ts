// The signals by which a terminal or a service manager stops a command.
import { constants } from "node:os"

const names = ["SIGINT", "SIGTERM", "SIGHUP"] as const
type Name = (typeof names)[number]

/** What a shell reports for a process that the signal killed. */
export const signalExitCode = (name: Name): number => 128 + constants.signals[name]

export function onSignals(listener: (name: Name) => void): void {
  for (const name of names) process.on(name, listener)
}

/** Aborted by the first signal, whose name is its reason. The listeners then go, so that a second one kills. */
export function firstSignal(): AbortSignal {
  const controller = new AbortController()
  onSignals(function stop(name) {
    for (const each of names) process.off(each, stop)
    controller.abort(name)
  })
  return controller.signal
}

/** A signal lets `work` tidy up, and the process then exits as if killed by it. */
export async function untilSignalled(work: (signal: AbortSignal) => Promise<void>): Promise<void> {
  const signal = firstSignal()
  try {
    await work(signal)
  } catch (error) {
    if (!signal.aborted) throw error
    process.exit(signalExitCode(signal.reason as Name))
  }
}
