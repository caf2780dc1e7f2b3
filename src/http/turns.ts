// What every request of a running task goes through first. It finds its group and waits for its turn. Then the engine
// learns what the client has done since its last request.
import type * as Effect from "effect/Effect"
import { type Frame, takeHandedOver } from "../engine/index.ts"
import { InvalidInput } from "../values/errors.ts"
import { takeDeferred } from "./deferred.ts"
import type { Entered, Open } from "./open-work.ts"
import type { Opening, Ordered } from "./protocol.ts"
import { RequestGroup } from "./request-group.ts"
import type { RequestContext } from "./route.ts"

/** Where a new task, session or step belongs. */
export interface Place {
  readonly group: RequestGroup
  readonly around: Frame | undefined
}

type Start<Where, A> = (where: Where) => Effect.Effect<A, unknown>

/** The first `taken` results of a cached task were replayed on the client. They become steps of this run. */
function takeReplayed(frame: Frame | undefined, taken: number | undefined): void {
  if (!taken) return
  if (!frame?.task || frame.step || frame.task.trace.steps.length > 0 || frame.task.miss)
    throw new InvalidInput("taken", "belongs on the first request within a cached task.")
  takeHandedOver(frame, frame.task, taken)
}

/** For a request about what is open under `id`. That may be a read which this very request tells the server of. */
export function inTurnOf<A extends object>(
  context: RequestContext,
  id: string,
  kind: Open["kind"] | undefined,
  request: Ordered & Pick<Opening, "taken" | "tools">,
  start: Start<Entered, A>,
): Effect.Effect<A, unknown> {
  const { openWork, grant, bytes } = context
  const group = openWork.groupOf(grant, id)
  return group.inTurn(request.sequence, () => {
    // This comes first, so that it is not lost if the rest of the request is refused.
    if (request.deferred) takeDeferred(openWork, group, request.deferred)
    if (request.tools) group.tools.declare(request.tools)
    const open = openWork.get(grant, id, kind)
    takeReplayed(open.frame, request.taken)
    openWork.charge(group, open.frame, bytes)
    return start(open)
  })
}

/** For a request that begins something: inside what `within` names, or else in a new group. */
export function inPlace<A extends object>(
  context: RequestContext,
  request: Opening,
  start: Start<Place, A>,
): Effect.Effect<A, unknown> {
  if (request.within !== undefined)
    return inTurnOf(context, request.within, undefined, request, ({ group, frame }) => start({ group, around: frame }))
  const { engine, openWork, grant, bytes } = context
  openWork.refuseIfClosing()
  if (request.deferred) throw new InvalidInput("deferred", "needs `within`.")
  takeReplayed(undefined, request.taken)
  const group = new RequestGroup(engine, grant, request)
  return group.inTurn(request.sequence, () => {
    if (request.tools) group.tools.declare(request.tools)
    const started = start({ group, around: undefined })
    openWork.charge(group, undefined, bytes)
    return started
  })
}
