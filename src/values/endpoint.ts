// What the clients of other services share.

/** Undefined unless it is http(s). Credentials are refused, since an address is repeated in messages. */
export function serviceUrl(given: string | URL | undefined): URL | undefined {
  const url = URL.parse(String(given))
  return url && /^https?:$/.test(url.protocol) && !url.username && !url.password ? url : undefined
}

/** `fetch` says only "fetch failed", and keeps the reason in `cause`. */
export const whyFetchFailed = ({ message, cause }: Error): string =>
  cause instanceof Error ? `${message} (${cause.message})` : message
