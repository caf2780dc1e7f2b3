// One run of a task. It holds the parts that own the run's state, and opens the task in the store.

import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import { isUnchanged } from "../../source/index.ts"
import type { Op } from "../../store/database.ts"
import type { Intent } from "../../store/tasks.ts"
import { printable } from "../../values/text.ts"
import type { TaskTtl } from "../rules/expiry.ts"
import { type Asker, againstRecording, judge } from "../rules/judge.ts"
import type { Match } from "../rules/outcome.ts"
import { NEW, OUTAGE, type Reason } from "../rules/reason.ts"
import type { Recording } from "../rules/recording.ts"
import { Asked } from "./asked.ts"
import { Attempt } from "./attempt.ts"
import type { Engine, RunSummary } from "./engine.ts"
import { Lease, type LeaseState, type Taking } from "./lease.ts"
import { orElseInOutage } from "./outage.ts"
import type { Planning } from "./planning.ts"
import { beginLook, Playback, Turns } from "./playback.ts"
import type { Session } from "./session.ts"
import type { Run, Step } from "./step.ts"
import { Trace } from "./trace.ts"
import { apartness } from "./transaction.ts"

export interface TaskSettings {
  readonly ttl: TaskTtl
  /** The digests of the task's and the engine's version, with a comma between them. */
  readonly version: string
  /** The task around it, in any store or namespace. */
  readonly parent: Task | undefined
  /** The step that stands for this task in the task or the tool around it. */
  readonly asStep: Step | undefined
  /** Where its body runs. A client looks at its own files to see whether a one-off has been edited. */
  readonly code: "local" | "remote"
}

export class Task {
  readonly engine: Engine
  readonly run: Run
  readonly settings: TaskSettings
  readonly session: Session
  readonly trace: Trace
  readonly lease: Lease
  readonly attempt: Attempt
  readonly asked = new Asked()
  readonly turns = new Turns()
  readonly ended = Deferred.makeUnsafe<RunSummary>()
  /** Set by the first plan that takes part in this run. */
  planning: Planning | undefined
  /** A write was refused that may follow from an earlier run's. What that run left is the only evidence, so it must stay. */
  mustKeepEarlierRun = false
  #playback: Playback | undefined
  #miss: Reason | undefined
  #cursor = 0
  #match: Match | undefined
  #isKept = false

  constructor(engine: Engine, run: Run, session: Session, settings: TaskSettings) {
    this.engine = engine
    this.run = run
    this.settings = settings
    this.session = session
    this.trace = new Trace(run)
    this.lease = new Lease(engine.store, run, session, settings.parent?.lease, (intent) => this.#load(intent))
    this.attempt = new Attempt(run.taskId, this.#parentAtHome?.attempt)
  }

  get #parentAtHome(): Task | undefined {
    const { parent } = this.settings
    return parent?.engine === this.engine && parent.run.namespace === this.run.namespace ? parent : undefined
  }

  get playback(): Playback | undefined {
    return this.#playback
  }

  get recording(): Recording | undefined {
    return this.#playback?.recording
  }

  /** Why the whole recording could not be replayed when the task was opened. */
  get miss(): Reason | undefined {
    return this.#miss
  }

  /** The write log's cursor when the recording was loaded. */
  get cursor(): number {
    return this.#cursor
  }

  /** Set when the recording is that of another task, whose key is the same request in other words. */
  get match(): Match | undefined {
    return this.#match
  }

  /** `replay()` was called, so the recording stays as it is. */
  get isKept(): boolean {
    return this.#isKept
  }

  /** `session` is the innermost one around the call. */
  asker({ exclude }: Session = this.session): Asker {
    const { clock, registry } = this.engine
    return {
      now: clock.now(),
      tools: registry,
      mode: this.run.mode,
      exclude,
      isInScope: true,
      apartness: apartness(),
      task: this.settings,
    }
  }

  /** Loads the recording, and takes the lease unless all of it is valid. A whole replay needs no other round trip. */
  open(): Taking {
    const { mode } = this.run
    if (mode === "off") return Effect.sync(() => void (this.#miss = { _tag: "Mode", mode }))
    const openFor = (intent: Intent) => Effect.map(this.lease.open(intent), () => void (this.#miss = this.#whyMiss()))
    const intent =
      mode === "offline" || mode === "audit" || (mode === "auto" && this.lease.isInsideReplay) ? "read" : mode
    // The store does not know this process's versions, so it may have thought that no lease was needed.
    return Effect.flatMap(openFor(intent), () => (this.#miss && this.lease.isLacking ? openFor("hold") : Effect.void))
  }

  #load(intent: Intent): Op<LeaseState | "busy"> {
    const { engine, run } = this
    const around = this.#parentAtHome?.playback
    const outer = around?.recording.bySlot.has(this.settings.asStep?.slot ?? "") ? around : undefined
    const known = this.recording ?? engine.recordings.get(run.taskId)
    const look = beginLook(engine, this.trace.activity)
    const open = engine.store.open({
      task: run.taskId,
      intent,
      holder: run.id,
      name: intent === "read" ? undefined : [run.namespace, printable(run.key), run.keyParts],
      knownHead: known?.head,
      excused: outer?.excused,
    })
    return Effect.map(run.mode === "offline" ? open : orElseInOutage(engine, open, undefined), (stored) => {
      if (!stored) return "unreachable"
      if (stored.lease === "busy") return stored.lease
      const recording = engine.recordings.read(run.taskId, stored, known)
      if (run.mode === "refresh") {
        engine.auditor?.beforeRefresh(this, recording, stored.marks)
        return stored.lease
      }
      look.marks = stored.marks
      this.#playback = recording && new Playback(engine, run.namespace, recording, look, outer)
      this.#cursor = look.cursor
      if (run.mode === "auto") this.attempt.load(stored.attempt)
      return stored.lease
    })
  }

  #whyMiss(): Reason | undefined {
    if (this.lease.state === "unreachable") return OUTAGE
    if (this.run.mode === "refresh") return { _tag: "Mode", mode: "refresh" }
    if (this.attempt.handed) return { _tag: "Resuming" }
    return this.#playback ? this.against(this.#playback) : NEW
  }

  /** Why this run could not replay all of a recording, judged by the tools that this process defines. */
  against(playback: Playback): Reason | undefined {
    const { recording } = playback
    const asker = this.asker()
    const refusal = againstRecording(recording, asker)
    if (refusal) return refusal
    const looksAtFiles = this.settings.code === "local" && asker.mode !== "offline"
    for (const stored of recording.topLevel) {
      const reason = judge({ from: "recording", stored, recording }, asker, undefined, playback.marksOn(stored))
      if (reason) return { _tag: "Step", tool: stored.tool, reason }
      if (looksAtFiles && stored.origins?.every(isUnchanged) === false)
        return { _tag: "Step", tool: stored.tool, reason: { _tag: "NewVersion", of: stored.tool } }
    }
    const isWhole = asker.mode === "offline" ? !recording.steps.includes(undefined) : recording.isWhole
    return isWhole ? undefined : { _tag: "Incomplete" }
  }

  borrow(playback: Playback, match: Match): void {
    this.#playback = playback
    this.#match = match
    this.#miss = undefined
  }

  /** Makes the recording's steps count as this run's, though none of them is called. */
  keep({ topLevel }: Recording): void {
    if (this.#isKept) return
    this.#isKept = true
    for (const row of topLevel) {
      this.attempt.keep(row, row.text?.length ?? 0)
      this.asked.addActs(row)
    }
    for (const observer of this.engine.observers) observer.onReplay?.(this.run, topLevel)
  }
}
