// Helpers for calling another service over HTTP.

/** Undefined unless it is an http(s) URL. One with credentials is refused too, because messages repeat the address. */
export function serviceUrl(given: string | URL | undefined): URL | undefined {
  const url = URL.parse(String(given))
  return url && /^https?:$/.test(url.protocol) && !url.username && !url.password ? url : undefined
}

/** `fetch` says only "fetch failed", and keeps the reason in `cause`. */
export const whyFetchFailed = ({ message, cause }: Error): string =>
  cause instanceof Error ? `${message} (${cause.message})` : message
