// Writes whose outcome is unknown, and settling them.
import type { Page, Receipt } from "../../inspect/index.ts"
import { get, post } from "../api.ts"
import { type Child, fill, h } from "../dom.ts"
import { visible } from "../format.ts"
import { badge, empty, facts, failure, heading, json, spaces, taskLink, time } from "../parts.ts"
import type { Context } from "../place.ts"

/** Either answer can lose or double a side effect if it is wrong, so each is confirmed. */
function confirm(receipt: Receipt, outcome: "done" | "retry", onResolved: () => void): void {
  const result = h<HTMLTextAreaElement>("textarea", { rows: 3, placeholder: '{ "id": "…" }', spellcheck: "false" })
  const problem = h("div")
  async function resolve() {
    // Checked, but sent as it was typed, so that a long number keeps its digits.
    const typed = result.value.trim()
    if (typed) JSON.parse(typed)
    const fields = JSON.stringify({ outcome, namespace: receipt.namespace })
    await post(
      `receipts/${encodeURIComponent(receipt.id)}/resolve`,
      typed ? `${fields.slice(0, -1)},"result":${typed}}` : fields,
    )
    dialog.close()
    onResolved()
  }
  const isDone = outcome === "done"
  const dialog: HTMLDialogElement = h<HTMLDialogElement>(
    "dialog",
    { "aria-labelledby": "question", onclose: () => dialog.remove() },
    h("h2", { id: "question" }, `${isDone ? "Never run" : "Run"} ${visible(receipt.tool)} again?`),
    h(
      "p.muted",
      {},
      isDone
        ? "Later tries will skip this write and get the result below."
        : "The next try will run this write. If it did take effect, it will then have happened twice.",
    ),
    isDone && h("label", {}, "Result as JSON (optional)", result),
    problem,
    h(
      "div.actions",
      {},
      h("button", { onclick: () => dialog.close() }, "Cancel"),
      h(
        "button.primary",
        { onclick: () => void resolve().catch((error) => fill(problem, failure(error))) },
        isDone ? "Mark as done" : "Allow a retry",
      ),
    ),
  )
  document.body.append(dialog)
  dialog.showModal()
}

export const receiptCard = ({ access, refresh }: Context, receipt: Receipt) =>
  h(
    "section.card.details.doubt",
    {},
    h(
      "header",
      {},
      h("h2", {}, visible(receipt.tool)),
      h("span.muted", {}, "tried ", time(receipt.claimedAt)),
      badge("doubt", "in doubt"),
    ),
    facts(
      receipt.key !== null && ["Task", taskLink({ ...receipt, key: receipt.key, job: receipt.job ?? receipt.key })],
      ["Namespace", visible(receipt.namespace)],
      ["Writes", spaces(receipt.writes)],
      ["Idempotency key", h("code", {}, receipt.idempotencyKey)],
      ["Receipt", h("code", {}, receipt.id)],
    ),
    h("h3", {}, "Arguments"),
    json(receipt.args),
    access.readOnly
      ? h("p.muted", {}, "This token may only read, so it cannot resolve a write.")
      : h(
          "div.actions",
          {},
          h("button", { onclick: () => confirm(receipt, "done", refresh) }, "It took effect"),
          h("button", { onclick: () => confirm(receipt, "retry", refresh) }, "It did not"),
        ),
  )

export const writesInDoubt = (scope: Context["scope"]) => get<Page<Receipt>>("receipts", { ...scope, state: "doubt" })

export async function doubts(context: Context): Promise<Child> {
  const { items, next } = await writesInDoubt(context.scope)
  return [
    heading(
      "Writes in doubt",
      "Each threw or lost its process, and is not tried again until you say whether it took effect.",
    ),
    items.length === 0
      ? empty("No write is in doubt", "Every once write has a known outcome.")
      : h(
          "div.cards",
          {},
          items.map((receipt) => receiptCard(context, receipt)),
        ),
    next !== null && h("p.muted", {}, "Older ones show as these are resolved."),
  ]
}
