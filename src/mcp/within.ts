// A limit on a wait, for work that must not be cut short.

/** The work's value, or undefined if it takes longer. The work goes on. */
export function within<A>(ms: number, work: Promise<A>): Promise<A | undefined> {
  let timer: NodeJS.Timeout
  const late = new Promise<undefined>((resolve) => (timer = setTimeout(() => resolve(undefined), ms)))
  return Promise.race([work, late]).finally(() => clearTimeout(timer))
}
