// `reprise/schedule`: cron in a process, with each slot run by one of any number of workers.
import { define, type ScheduleOptions } from "./options.ts"
import type { Job } from "./slot.ts"
import { type Schedule, startWorker } from "./worker.ts"

export { type BackfilledSlot, type BackfillOptions, backfill } from "./backfill.ts"
export type { ScheduleEvent } from "./events.ts"
export type { ScheduleOptions } from "./options.ts"
export { currentSlot, type Job, type Slot } from "./slot.ts"
export type { Schedule, StopOptions } from "./worker.ts"

/** Starts a worker, which keeps the process alive until it is stopped. Throws at once on a bad option. */
export const schedule = (options: ScheduleOptions, job: Job): Schedule => startWorker(define("schedule", options, job))
