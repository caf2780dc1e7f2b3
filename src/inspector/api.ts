// Requests to the server that served the page. The token lives in this tab's storage and travels in a header.

export class Problem extends Error {
  readonly status: number

  constructor(status: number, message: string) {
    super(message)
    this.status = status
  }
}

export const token = {
  get: () => sessionStorage.getItem("reprise-token"),
  set: (value: string) => sessionStorage.setItem("reprise-token", value),
  clear: () => sessionStorage.removeItem("reprise-token"),
}

export type Query = Record<string, string | number | boolean | undefined>

export const queryText = (query: Query): string =>
  new URLSearchParams(
    Object.entries(query).flatMap(([name, value]) =>
      value === undefined || value === "" ? [] : [[name, String(value)]],
    ),
  ).toString()

async function request<Answer>(path: string, init: RequestInit): Promise<Answer> {
  const headers = { authorization: `Bearer ${token.get()}`, "content-type": "application/json" }
  const response = await fetch(`v1/${path}`, { ...init, headers }).catch(() => {
    throw new Problem(0, "The server did not answer. Is reprise serve still running?")
  })
  const body = (await response.json().catch(() => ({}))) as { detail?: string }
  if (!response.ok) throw new Problem(response.status, body.detail ?? `The server answered ${response.status}.`)
  return body as Answer
}

export const get = <Answer>(path: string, query: Query = {}) => request<Answer>(`${path}?${queryText(query)}`, {})
export const post = (path: string, body: string) => request<unknown>(path, { method: "POST", body })

/** For `catch`: what does not exist is undefined, and any other problem stays one. */
export function ifFound(error: unknown): undefined {
  if (error instanceof Problem && error.status === 404) return undefined
  throw error
}

export interface Access {
  readonly readOnly: boolean
  readonly namespace: string | null
  readonly namespaces: string[]
}
