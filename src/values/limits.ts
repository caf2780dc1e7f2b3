// Every stated limit and default period. docs/limits.md says what happens past each.

export const SECOND = 1000
export const MINUTE = 60 * SECOND
export const HOUR = 60 * MINUTE
export const DAY = 24 * HOUR
/** The last second of the year 9999: a time that JSON, `Date` and Postgres can all hold. */
export const FOREVER = 253_402_300_799_000

export const MB = 1024 * 1024

export const limits = {
  resultBytes: 32 * MB,
  argumentBytes: 64 * MB,
  /** How much of the arguments is kept for people to read. A call's key always covers all of them. */
  shownArgumentBytes: MB,
  /** The same for the parts of a task key, and for a business key. */
  shownKeyBytes: 2048,
  recordingBytes: 128 * MB,
  valueDepth: 512,
  /** In one JSON text from outside, as `countValues` counts them. */
  jsonValues: 4_000_000,
  callDepth: 64,
  steps: 100_000,
  sessionBytes: 64 * MB,
  taskKeyLength: 8192,
  nameLength: 200,
  spaceLength: 400,
  spaceSegments: 16,
} as const

export const defaults = {
  cacheTtl: 5 * MINUTE,
  taskTtl: 12 * HOUR,
  receiptTtl: 30 * DAY,
  retention: 30 * DAY,
  wait: 10 * MINUTE,
  lease: 8 * SECOND,
  timeout: 4 * SECOND,
  /** How many reads a plan runs at once. */
  guesses: 8,
  /** How long a replay goes on before it asks the store again for other processes' writes. */
  recheck: SECOND,
} as const
