// The inspector's frame: signing in, the bar at the top, and drawing the view that the address names.
import { type Access, get, Problem, token } from "./api.ts"
import { type Child, fill, h } from "./dom.ts"
import { visible } from "./format.ts"
import { empty, failure } from "./parts.ts"
import { type Context, here, href, keepPlace, placeKept, remember } from "./place.ts"
import { doubts, writesInDoubt } from "./views/doubts.ts"
import { invalidations, runs, trajectories } from "./views/lists.ts"
import { mismatches } from "./views/mismatches.ts"
import { plans } from "./views/plans.ts"
import { run } from "./views/run.ts"
import { savings } from "./views/savings.ts"
import { trajectory } from "./views/trajectory.ts"

type View = (context: Context) => Promise<Child>

const sections = new Map<string, readonly [title: string, view: View]>([
  ["trajectories", ["Trajectories", trajectories]],
  ["runs", ["Runs", runs]],
  ["doubts", ["In doubt", doubts]],
  ["invalidations", ["Invalidations", invalidations]],
  ["mismatches", ["Mismatches", mismatches]],
  ["plans", ["Plans", plans]],
  ["savings", ["Savings", savings]],
])

/** The pages of one thing, each under the section that lists such things. */
const pages = new Map<string, readonly [section: string, view: View]>([
  ["trajectory", ["trajectories", trajectory]],
  ["run", ["runs", run]],
])

const brand = () => [h("img", { src: "icon.svg", alt: "", width: 24, height: 24 }), "Reprise"]

function signIn(wasRefused: boolean): void {
  const input = h<HTMLInputElement>("input", {
    type: "password",
    required: true,
    pattern: "\\s*[!-~]+\\s*",
    autocomplete: "off",
  })
  const onsubmit = (event: Event) => {
    event.preventDefault()
    token.set(input.value.trim())
    reload()
  }
  const form = h(
    "form.card.sign-in",
    { onsubmit },
    h("h1.brand", {}, brand()),
    h(
      "p.muted",
      {},
      "Paste the token that ",
      h("code", {}, "reprise serve"),
      " printed or was given. It is kept in this tab only.",
    ),
    h("label", {}, "Token", input),
    wasRefused && failure("The server does not know this token."),
    h("button.primary", {}, "Open the inspector"),
  )
  fill(document.body, h("main", {}, form))
  input.focus()
}

function topBar({ view, params, access, scope }: Context, section: string): HTMLElement {
  const inDoubt = h("span.count", { hidden: true })
  writesInDoubt(scope).then(
    ({ items, next }) => {
      inDoubt.hidden = items.length === 0
      fill(inDoubt, items.length, next !== null && "+")
    },
    () => {},
  )
  const links = Array.from(sections, ([name, [title]]) =>
    h(
      "a",
      { id: `to-${name}`, href: href(name), "aria-current": name === section && "page" },
      title,
      name === "doubts" && inDoubt,
    ),
  )
  const names = new Set([...access.namespaces, ...(params.ns ? [params.ns] : [])])
  const picker: HTMLSelectElement = h<HTMLSelectElement>(
    "select",
    {
      id: "namespace",
      "aria-label": "Namespace",
      disabled: access.namespace !== null,
      onchange: () => location.assign(href(section, { ...(view === section && params), ns: picker.value })),
    },
    access.namespace === null && h("option", { value: "" }, "All namespaces"),
    Array.from(names, (name) => h("option", { value: name, selected: name === params.ns }, visible(name))),
  )
  const signOut = () => {
    token.clear()
    reload()
  }
  return h(
    "header.top",
    {},
    h("a.brand", { href: href("trajectories") }, brand()),
    h("nav", { "aria-label": "Sections" }, links),
    h(
      "div.actions",
      {},
      picker,
      h("button", { id: "refresh", onclick: reload }, "Refresh"),
      h("button.quiet", { onclick: signOut }, "Sign out"),
    ),
  )
}

let access: Access | undefined
let latest = 0

function reload(): void {
  access = undefined
  void draw()
}

/** A token that is limited to a namespace sees that one, whichever the address was made in. */
function contextFor(access: Access): Context {
  if (access.namespace !== null) remember({ ns: undefined })
  const { view, params } = here()
  const namespace = access.namespace ?? params.ns
  return { view, params, access, scope: namespace ? { namespace } : { allNamespaces: true }, refresh: reload }
}

async function draw(): Promise<void> {
  const turn = ++latest
  if (!token.get()) return signIn(false)
  const { view } = here()
  const [section = view, page] = pages.get(view) ?? []
  const [title, list] = sections.get(section) ?? [
    "Not found",
    async () => empty("There is no such page", "Pick a section above."),
  ]
  document.body.ariaBusy = "true"
  let context: Context | undefined
  let content: Child
  try {
    access ??= await get<Access>("access")
    context = contextFor(access)
    content = await (page ?? list)(context)
  } catch (error) {
    if (error instanceof Problem && error.status === 401) token.clear()
    content = [failure(error), h("button", { onclick: reload }, "Try again")]
  }
  // A slower, earlier view must not replace this one.
  if (turn !== latest) return
  if (!token.get()) signIn(true)
  else {
    const focused = document.activeElement?.id
    const main = h("main", { tabindex: -1 }, content)
    fill(document.body, context && topBar(context, section), main)
    document.title = `${main.querySelector("h1 .key")?.textContent ?? title} · Reprise`
    ;((focused && document.getElementById(focused)) || main).focus({ preventScroll: true })
    window.scrollTo(0, placeKept().scroll ?? 0)
    main.querySelector("[data-sought]")?.scrollIntoView({ block: "center" })
  }
  document.body.ariaBusy = null
}

// A view is drawn after its data has come, which is too late for the browser's own way of restoring the scroll.
history.scrollRestoration = "manual"
for (const type of ["click", "scrollend"])
  addEventListener(type, () => !document.body.ariaBusy && keepPlace({ scroll: scrollY }), { capture: true })
addEventListener("hashchange", () => void draw())
addEventListener("keydown", (event) => {
  const search = document.querySelector<HTMLElement>("input[type=search]")
  if (event.key !== "/" || !search || (event.target as Element).matches("input, textarea")) return
  event.preventDefault()
  search.focus()
})
void draw()
