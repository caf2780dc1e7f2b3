// Schema 1 knew some tools by another name. The receipts that it made under that name still keep their writes from running.
import * as Effect from "effect/Effect"
import type { Op } from "../../store/database.ts"
import { callIdFor } from "../../values/keys.ts"
import { identityText, type ReceiptName, receiptFor } from "../rules/identity.ts"
import { type Frame, taskOf } from "../state/frame.ts"
import type { Step } from "../state/step.ts"

export function formerReceipt(frame: Frame, { call }: Step): Op<ReceiptName | undefined> {
  const { definition, namespace, partition, args, business } = call
  const name = definition.formerName
  if (name === undefined) return Effect.undefined
  const id = callIdFor(namespace, "tool", name, partition, identityText(definition, args), business)
  const former = receiptFor(
    { ...call, id, definition: { ...definition, name } },
    taskOf(frame)?.run.taskId,
    frame.session?.id,
  )
  if (!former) return Effect.undefined
  return Effect.map(frame.engine.store.isFromSchema1(former.receipt), (isOld) => (isOld ? former : undefined))
}
