// The wording of task names, calls, counts and money. The command and the inspector share it, so that they read the same.

/** A task key, and what it was made of. */
export interface KeyName {
  readonly key: string
  /** The first part of `taskKeyFor`. A key that was given as text is its own job. */
  readonly job: string
  /** Every part, with secrets masked. Null if they were not stored, as in release 0.1. */
  readonly keyParts: readonly unknown[] | null
}

/** The parts after the job, as text. */
export const parametersOf = ({ keyParts }: KeyName): string[] =>
  (keyParts ?? []).slice(1).map((part) => (typeof part === "string" && part !== "" ? part : JSON.stringify(part)))

/** Such as `revenue acme 2027-01-03`, or the key itself where its parts are unknown. */
export const labelOf = (name: KeyName): string =>
  name.keyParts ? [name.job, ...parametersOf(name)].join(" ") : name.key

export const cut = (text: string, width: number): string =>
  text.length > width ? `${text.slice(0, width - 1).replace(/\p{Cs}$/u, "")}…` : text

/** Such as `refund("acme",17)`. The arguments are given as JSON. */
export const callLabel = (tool: string, args: string, width = 300): string =>
  `${tool}(${cut(args.replace(/^\[(.*)\]$/s, "$1"), width)})`

/** Such as "1 step" or "1,200 steps". */
export const counted = (n: number, noun: string): string => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`

/** A tool's `cost` has no currency. Small amounts keep four digits, so 0.0124 is not shown as 0.01. */
export const money = (value: number): string =>
  value.toLocaleString("en", {
    minimumFractionDigits: 2,
    maximumFractionDigits: value > 0 ? Math.min(20, Math.max(2, 3 - Math.floor(Math.log10(value)))) : 2,
  })
