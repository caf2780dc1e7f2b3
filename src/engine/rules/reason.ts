// Why a stored result is not served. Code looks at the tag, and only people read the text.
import type { Mode } from "./options.ts"

export type Reason =
  /** Nothing is stored for this call. `isScoped`: it has no partition, so other scopes' results were not looked at. */
  | { readonly _tag: "New"; readonly isScoped?: boolean }
  | { readonly _tag: "Expired"; readonly at: number }
  | { readonly _tag: "NewVersion"; readonly of: string }
  | { readonly _tag: "NewKind"; readonly tool: string }
  | {
      readonly _tag: "Outdated"
      readonly source: string
      readonly spaces: readonly string[]
      readonly at: number | undefined
    }
  /** Its `ttl` is 0, or its tool is excluded. */
  | { readonly _tag: "AlwaysLive" }
  | { readonly _tag: "RunsEveryTime" }
  | { readonly _tag: "Barred"; readonly why: string }
  | { readonly _tag: "Polled" }
  | { readonly _tag: "InTransaction" }
  | { readonly _tag: "Mode"; readonly mode: Mode }
  | { readonly _tag: "Outage" }
  | { readonly _tag: "Damaged" }
  | { readonly _tag: "Undecodable" }
  // These are about a one-off without inputs.
  | { readonly _tag: "RepeatedName" }
  | { readonly _tag: "EarlierChanged"; readonly tool: string }
  | { readonly _tag: "EarlierMissing" }
  | { readonly _tag: "CalledLater" }
  | { readonly _tag: "EarlierStreaming" }
  | { readonly _tag: "SeveralItems"; readonly tool: string }
  | { readonly _tag: "OuterLive"; readonly tool: string }
  // These are about a whole task.
  | { readonly _tag: "Step"; readonly tool: string; readonly reason: Reason }
  | { readonly _tag: "Resuming" }
  | { readonly _tag: "Incomplete" }
  | { readonly _tag: "WrittenSince" }
  | { readonly _tag: "InnerLive" }

export const NEW: Reason = { _tag: "New" }
export const OUTAGE: Reason = { _tag: "Outage" }
export const ALWAYS_LIVE: Reason = { _tag: "AlwaysLive" }
export const IN_TRANSACTION: Reason = { _tag: "InTransaction" }
export const UNDECODABLE: Reason = { _tag: "Undecodable" }

export const ADD_INPUTS = "Say what it depends on: `task.step(name, fn, { inputs: [item] })`"

const texts: { [Tag in Reason["_tag"]]: string | ((reason: Extract<Reason, { _tag: Tag }>) => string) } = {
  New: "new",
  Expired: "expired",
  NewVersion: ({ of }) => `new version of ${of}`,
  NewKind: ({ tool }) => `new kind of ${tool}`,
  Outdated: ({ source, spaces }) => `outdated by ${source}${spaces.length > 0 ? ` (${spaces.join(", ")})` : ""}`,
  AlwaysLive: "it always runs live",
  RunsEveryTime: "it is a write that runs every time",
  Barred: ({ why }) => why,
  Polled: "it looks like polling, and its result is a second old. Give it a `ttl` to say how long a result lasts",
  InTransaction: "it reads inside a transaction",
  Mode: ({ mode }) => `mode is "${mode}"`,
  Outage: "the store is unavailable",
  Damaged: "its stored result is damaged",
  Undecodable: "its stored result no longer decodes",
  RepeatedName: `its name is used more than once in the task, and it has no inputs. ${ADD_INPUTS}`,
  EarlierChanged: ({ tool }) => `${tool} before it gave another result`,
  EarlierMissing: "a step that came before it in the recording has not finished",
  CalledLater: `it is called later than in the stored run, so that result may be for another item. ${ADD_INPUTS}`,
  EarlierStreaming: "a stream before it has not ended",
  SeveralItems: ({ tool }) =>
    `the failed attempt called ${tool} for several items at once, so its result may be for another. ${ADD_INPUTS}`,
  OuterLive: ({ tool }) => `${tool} around it runs live`,
  Step: ({ tool, reason }) => `${tool}: ${describe(reason)}`,
  Resuming: "it resumes an attempt that failed",
  Incomplete: "the recording is damaged or incomplete",
  WrittenSince: "a write has outdated it since the task began",
  InnerLive: "a step inside it ran",
}

export function describe(reason: Reason): string {
  const text = texts[reason._tag]
  return typeof text === "string" ? text : text(reason as never)
}

/** The same for a trace, with the line to add where one would have let the step be reused. */
export const advise = (reason: Reason): string =>
  reason._tag === "New" && reason.isScoped
    ? 'new in this scope. A read is shared between scopes only if it has a partition, such as `partition: "shared"`'
    : describe(reason)
