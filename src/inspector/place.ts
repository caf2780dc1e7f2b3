// Where the user is. All of it is in the address's fragment, so a view can be bookmarked, and none reaches a log.
import { type Access, type Query, queryText } from "./api.ts"

export interface Place {
  readonly view: string
  readonly params: Partial<Record<string, string>>
}

export interface Context extends Place {
  readonly access: Access
  /** The namespace that was picked, or all of them. */
  readonly scope: Query
  /** Draws the view again. */
  readonly refresh: () => void
}

export function here(): Place {
  const [, view, query] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? []
  return { view: view || "trajectories", params: Object.fromEntries(new URLSearchParams(query)) }
}

/** The picked namespace is kept from view to view. */
export const href = (view: string, params: Query = {}): string =>
  `#/${view}?${queryText({ ns: here().params.ns, ...params })}`.replace(/\?$/, "")

export const withParams = (params: Query): string => href(here().view, { ...here().params, ...params })

/** Changes the address without drawing the view again or adding to the history. */
export const remember = (params: Query): void => history.replaceState(history.state, "", withParams(params))

/** How far the user had got in a view. It is kept with the history's entry, so Back and a reload return there. */
interface Progress {
  readonly scroll?: number
  readonly rows?: number | undefined
}

export const placeKept = (): Progress => (history.state ?? {}) as Progress

export const keepPlace = (progress: Progress): void => history.replaceState({ ...placeKept(), ...progress }, "")
