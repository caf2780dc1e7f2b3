// A rule in words that a user can check: "`shop` from each `shops[].id`, `from` is the date minus 7 days".
import { counted } from "../values/labels.ts"
import { PARAMETERS } from "./history.ts"
import { EACH, type Path, type Rule, type Source, type Term } from "./rule.ts"

const pathText = (path: Path): string =>
  path.map((step) => (step === EACH ? "[]" : typeof step === "number" ? `[${step}]` : `.${step}`)).join("")

function sourceText({ tool, path }: Source): string {
  const [side, position, ...rest] = path
  const each = path.includes(EACH) ? "each " : ""
  if (side === "result") return `${each}\`${tool}${pathText(path.slice(1))}\``
  const field = rest.length > 0 ? `${each}\`${pathText(rest).replace(/^\./, "")}\` of ` : ""
  if (tool === PARAMETERS) return `${field}parameter ${Number(position) + 1}`
  return field && position === 0
    ? `the argument ${field}\`${tool}\``
    : `${field}argument ${Number(position) + 1} of \`${tool}\``
}

function valueText(term: Term, isSealed: boolean): string {
  const inner = (part: Term) => valueText(part, isSealed)
  switch (term.kind) {
    case "constant":
      return isSealed ? "a constant of its partition" : (JSON.stringify(term.value) ?? "undefined")
    case "field":
      return sourceText(term.from)
    case "all":
      return `the list of ${sourceText(term.from)}`
    case "shifted": {
      const distance =
        term.days === 0 ? "" : ` ${term.days < 0 ? "minus" : "plus"} ${counted(Math.abs(term.days), "day")}`
      return `the date in ${sourceText(term.from)}${distance}`
    }
    case "text":
    case "date":
      return term.parts.map(inner).join(" + ")
    case "list":
      return `[${term.parts.map(inner).join(", ")}]`
    case "record":
      return `{ ${term.parts.map((part, index) => `${term.names[index]}: ${inner(part)}`).join(", ")} }`
  }
}

/** What the rule passes to its tool, and when. The constants of a sealed rule are not shown. */
export function inWords({ args, after, first, where, unlessCalled, pace }: Rule, isSealed: boolean): string {
  const clause = (name: string, term: Term) =>
    `${name} ${term.kind === "field" && term.from.tool !== PARAMETERS ? "from" : "is"} ${valueText(term, isSealed)}`
  const clauses = args.flatMap((term, position) =>
    term.kind === "record"
      ? term.parts.map((part, index) => clause(`\`${term.names[index]}\``, part))
      : [clause(args.length === 1 ? "its argument" : `argument ${position + 1}`, term)],
  )
  const label = isSealed && typeof where?.is === "string" ? "a constant of its partition" : JSON.stringify(where?.is)
  const other = where?.equals && sourceText(where.equals).replace(/^each /, "")
  const wanted = where?.size === undefined ? `is ${other ?? label}` : `has ${counted(where.size, "item")}`
  return [
    clauses.join(", ") || "no arguments",
    where && `only where ${sourceText(where.from).replace(/^each /, "")} ${wanted}`,
    unlessCalled && "unless the task has called the tool already",
    first && `only for the first ${first} items`,
    pace === "next" && "one item ahead of the task",
    pace === "rest" && "once the task has asked for one item",
    after && `after \`${after}\``,
  ]
    .filter(Boolean)
    .join("; ")
}
