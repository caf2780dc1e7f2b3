// `reprise list`, `show`, `why` and `diff`.
import * as Effect from "effect/Effect"
import type { Engine } from "../../engine/index.ts"
import * as inspect from "../../inspect/index.ts"
import { limits } from "../../values/limits.ts"
import { noRecording, wholeKey } from "../keys.ts"
import type { JsonFlag, StoreFlags } from "../options.ts"
import { note, print, printJson, printResult } from "../output.ts"
import { onStore } from "../store.ts"
import { diffText, listText, showText, whyText } from "../views.ts"

interface Flags extends StoreFlags, JsonFlag {
  readonly full?: boolean
}

export async function list(search: string | undefined, flags: Flags & inspect.ListOptions): Promise<void> {
  const { status, limit, cursor, allNamespaces } = flags
  const { page, namespaces } = await onStore(
    flags,
    Effect.fnUntraced(function* (engine) {
      const page = yield* inspect.list(engine, { search, status, limit, cursor, allNamespaces })
      const all = page.items.length > 0 || allNamespaces ? [] : yield* inspect.namespaces(engine)
      return { page, namespaces: all.filter(({ namespace }) => namespace !== engine.root.namespace) }
    }),
  )
  if (flags.json) return printJson(page)
  if (page.items.length === 0)
    return note(`No recordings.${namespaces.length > 0 ? " Other namespaces have some: add --all-namespaces." : ""}`)
  print(listText(page.items, allNamespaces === true))
  if (page.next) note(`There are more. Raise --limit, or add --cursor ${page.next}`)
}

type Look<A> = (engine: Engine, key: string, options: inspect.ShowOptions) => inspect.Inspection<A | undefined>

const about =
  <A>(look: Look<A>, text: (found: A, isFull: boolean) => string) =>
  async (typed: string, flags: Flags): Promise<void> => {
    const found = await onStore(
      flags,
      Effect.fnUntraced(function* (engine) {
        const key = yield* wholeKey(engine, typed)
        // A program is never handed part of a value.
        const options = flags.full || flags.json ? { maxBytes: 8 * limits.resultBytes } : {}
        return (yield* look(engine, key, options)) ?? (yield* noRecording(engine, key))
      }),
    )
    printResult(flags, found, (value) => text(value, flags.full === true))
  }

export const show = about(inspect.show, showText)
export const why = about(inspect.why, whyText)
export const diff = about(inspect.diff, diffText)
