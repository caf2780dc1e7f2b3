// OpenTelemetry spans: one for each task and each step. Without a registered SDK, none is made.
// Arguments, results and error messages are never attributes.
//
// The API is bundled, since importing its many files would slow every start. All copies of it share one global.
import { performance } from "node:perf_hooks"
import {
  type Attributes,
  context,
  isSpanContextValid,
  type ProxyTracerProvider,
  type Span,
  SpanStatusCode,
  trace,
} from "@opentelemetry/api"
import {
  ambient,
  type Definition,
  describe,
  errorTypeOf,
  type Frame,
  type Observer,
  type Run,
  type Step,
} from "../engine/index.ts"

const spans = new WeakMap<Step | Run, Span>()

/** Starts a span under the active one. If none is active, as in a call over HTTP, it goes under the span of `owner`. */
function start(name: string, startTime: number, owner: Step | Run | undefined): Span | undefined {
  const provider: Partial<ProxyTracerProvider> = trace.getTracerProvider()
  if (provider.getDelegateTracer && !provider.getDelegateTracer("reprise")) return undefined
  const active = context.active()
  const outer = owner && !trace.getSpan(active) ? spans.get(owner) : undefined
  const span = trace.getTracer("reprise").startSpan(name, { startTime }, outer ? trace.setSpan(active, outer) : active)
  return isSpanContextValid(span.spanContext()) ? span : undefined
}

function startStep({ definition: { name, model }, parent, run, startedAt }: Step): Span | undefined {
  return start(model === undefined ? `execute_tool ${name}` : `chat ${model}`, startedAt, parent ?? run)
}

/** In the words of OpenTelemetry's conventions for generative AI. */
const operationOf = ({ name, model }: Definition): Attributes =>
  model === undefined
    ? { "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name }
    : { "gen_ai.operation.name": "chat", "gen_ai.request.model": model }

const startTask = (run: Run) => start("reprise.task", run.startedAt, run.parent)

/** Runs a user's function inside a frame. The span of a task or a step begins here, so that the user's spans nest in it. */
export function enter<A>(frame: Frame, fn: () => A): A {
  const { step } = frame
  const run = frame.task?.run
  const owner = step ?? run
  const span = owner && !spans.has(owner) ? (step ? startStep(step) : run && startTask(run)) : undefined
  if (!owner || !span) return ambient.run(frame, fn)
  spans.set(owner, span)
  return context.with(trace.setSpan(context.active(), span), () => ambient.run(frame, fn))
}

function end(span: Span, attributes: Attributes, failure: string | undefined, errorType = "_OTHER"): void {
  span.setAttributes(attributes)
  if (failure !== undefined)
    span.setAttribute("error.type", errorType).setStatus({ code: SpanStatusCode.ERROR, message: failure })
  span.end(performance.now())
}

export const tracing: Observer = {
  onStep: (step) => {
    const { definition, call, outcome, source, reason } = step
    const span = definition.kind === "task" ? undefined : (spans.get(step) ?? startStep(step))
    if (!span) return
    const attributes = {
      ...operationOf(definition),
      "reprise.namespace": call.namespace,
      "reprise.kind": definition.kind,
      "reprise.source": source,
      "reprise.reason": reason && describe(reason),
      "reprise.saved_ms": source === "live" ? undefined : outcome?.ms,
    }
    end(span, attributes, outcome?.status === "failed" ? outcome.barred : undefined, step.ending?.errorType)
  },
  onGuess: (step, isUsed) => {
    const span = spans.get(step)?.updateName(`read_ahead ${step.tool}`)
    span?.setAttributes({ "gen_ai.tool.name": step.tool, "reprise.used": isUsed }).end(step.startedAt + step.elapsedMs)
  },
  onRun: (run, { outcome, liveSteps, replayedSteps, why, savedMs }, _steps, exit) => {
    const span = spans.get(run) ?? startTask(run)
    if (!span) return
    const attributes = {
      "reprise.namespace": run.namespace,
      "reprise.task_key": run.key,
      "reprise.run_id": run.id,
      "reprise.outcome": outcome,
      "reprise.reason": why,
      "reprise.live_steps": liveSteps,
      "reprise.replayed_steps": replayedSteps,
      "reprise.saved_ms": savedMs,
    }
    end(span, attributes, outcome === "failed" ? why : undefined, errorTypeOf(exit))
  },
}
