// Writes whose outcome is unknown, settling them, and correcting an answer.
import type { Page, Receipt } from "../../inspect/index.ts"
import { get, post } from "../api.ts"
import { type Child, fill, h } from "../dom.ts"
import { inline, visible } from "../format.ts"
import { badge, empty, facts, failure, heading, json, spaces, taskLink, time } from "../parts.ts"
import type { Context } from "../place.ts"

const businessKeyOf = ({ businessKey }: Receipt) =>
  businessKey !== null && (["Business key", h("code", {}, visible(JSON.stringify(businessKey)))] as const)

/** The call with each long text cut short, so that one cannot hide the amount or the invoice behind it. */
const gistOf = ({ tool, args }: Receipt) => {
  const short = (_: string, value: unknown) =>
    typeof value === "string" && value.length > 40 ? `${value.slice(0, 30)}…` : value
  return h(
    "code",
    {},
    `${visible(tool)}(${inline(JSON.parse(JSON.stringify(args, short)), 400).replace(/^\[|\]$/g, "")})`,
  )
}

/** The box for what later runs get. Leaving it empty has to be a choice, since a job that uses the result would fail. */
function resultField() {
  const text = h<HTMLTextAreaElement>("textarea", { rows: 3, placeholder: '{ "id": "…" }', spellcheck: "false" })
  const none: HTMLInputElement = h<HTMLInputElement>("input", {
    type: "checkbox",
    onchange: () => (text.disabled = none.checked),
  })
  function read(): string | undefined {
    if (none.checked) return undefined
    const typed = text.value.trim()
    if (!typed)
      throw new Error("Give the result that the tool would have returned, or say that the job does not use it.")
    // It is checked, but sent as it was typed, so that a long number keeps its digits.
    JSON.parse(typed)
    return typed
  }
  return {
    read,
    elements: [h("label", {}, "Result as JSON", text), h("label.check", {}, none, "The job does not use the result")],
  }
}

/** Either answer can lose or double a side effect if it is wrong, so each is confirmed. */
function confirm(receipt: Receipt, outcome: "done" | "retry", refresh: () => void): void {
  const { id, namespace, state } = receipt
  const result = outcome === "done" ? resultField() : undefined
  const problem = h("div")
  async function resolve() {
    const typed = result?.read()
    const fields = JSON.stringify({ outcome, namespace, try: receipt.try, correct: state !== "doubt" })
    await post(
      `receipts/${encodeURIComponent(id)}/resolve`,
      typed ? `${fields.slice(0, -1)},"result":${typed}}` : fields,
    )
    dialog.close()
  }
  // The card may be outdated whether or not the answer was accepted.
  const onclose = () => {
    dialog.remove()
    refresh()
  }
  const dialog: HTMLDialogElement = h<HTMLDialogElement>(
    "dialog",
    { "aria-labelledby": "question", onclose },
    h("h2", { id: "question" }, `${result ? "Never run" : "Run"} ${visible(receipt.tool)} again?`),
    facts(
      ["Call", gistOf(receipt)],
      businessKeyOf(receipt),
      ["Namespace", visible(namespace)],
      [`Try ${receipt.try}`, time(receipt.claimedAt)],
    ),
    json(receipt.args),
    h(
      "p.muted",
      {},
      result
        ? "Later runs will skip this write and get the result below."
        : "The next run will try this write again. If it did take effect, it will then have happened twice.",
    ),
    result?.elements,
    problem,
    h(
      "div.actions",
      {},
      h("button", { onclick: () => dialog.close() }, "Cancel"),
      h(
        "button.primary",
        { onclick: () => void resolve().catch((error) => fill(problem, failure(error))) },
        result ? "Mark as done" : "Allow a retry",
      ),
    ),
  )
  document.body.append(dialog)
  dialog.showModal()
}

const states: Record<string, { label: string; answers: Partial<Record<"done" | "retry", string>> }> = {
  doubt: { label: "in doubt", answers: { done: "It took effect", retry: "It did not" } },
  done: { label: "marked as done", answers: { done: "Correct the result", retry: "It did not after all" } },
  retry: { label: "may run again", answers: { done: "It took effect after all" } },
}

/** The card of a write that is in doubt, or that a person has resolved. */
export function receiptCard({ access, refresh }: Context, receipt: Receipt): HTMLElement {
  const { state, key, job, error, resolvedAt } = receipt
  const buttons = (["done", "retry"] as const).map((outcome) => {
    const text = states[state]?.answers[outcome]
    return text && h("button", { onclick: () => confirm(receipt, outcome, refresh) }, text)
  })
  return h(
    "section.card.details.doubt",
    {},
    h("header", {}, h("h2", {}, visible(receipt.tool)), badge(state, states[state]?.label)),
    facts(
      ["Error", visible(error ?? "None is known. Its process may have died.")],
      businessKeyOf(receipt),
      [`Try ${receipt.try}`, time(receipt.claimedAt)],
      resolvedAt !== null && ["Resolved", time(resolvedAt)],
      key !== null && ["Task", taskLink({ ...receipt, key, job: job ?? key })],
      ["Namespace", visible(receipt.namespace)],
      ["Writes", spaces(receipt.writes)],
      ["Idempotency key", h("code", {}, receipt.idempotencyKey)],
      ["Receipt", h("code", {}, receipt.id)],
    ),
    h("h3", {}, "Arguments"),
    json(receipt.args),
    state === "done" && [
      h("h3", {}, "Result"),
      receipt.result === null ? h("p.muted", {}, "None was given. A job that uses it may fail.") : json(receipt.result),
    ],
    access.readOnly ? h("p.muted", {}, "This token may only read.") : h("div.actions", {}, buttons),
  )
}

export const writesInDoubt = (scope: Context["scope"]) => get<Page<Receipt>>("receipts", { ...scope, state: "doubt" })

export async function doubts(context: Context): Promise<Child> {
  const [open, resolved] = await Promise.all([
    writesInDoubt(context.scope),
    get<Page<Receipt>>("receipts", { ...context.scope, resolved: true, limit: 20 }),
  ])
  const cards = ({ items }: Page<Receipt>) =>
    h(
      "div.cards",
      {},
      items.map((receipt) => receiptCard(context, receipt)),
    )
  return [
    heading(
      "Writes in doubt",
      "Each threw or lost its process, and is not tried again until you say whether it took effect.",
    ),
    open.items.length === 0 ? empty("No write is in doubt", "Every once write has a known outcome.") : cards(open),
    open.next !== null && h("p.muted", {}, "Older ones show as these are resolved."),
    resolved.items.length > 0 && [h("h2", {}, "Resolved lately"), cards(resolved)],
  ]
}
