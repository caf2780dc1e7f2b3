/** The job that every contender runs: ten steps, one after another. */
export async function tenSteps(step) {
  const results = []
  for (let n = 0; n < 10; n++) results.push(await step(n))
  return results
}

/** A plain cache as a contender: it stores each step, or the whole job as one value. */
export const fromCache = (getOrSet, work, variant) =>
  variant === "one value"
    ? { task: (key) => getOrSet(key, () => tenSteps(work)) }
    : {
        call: (key) => getOrSet(key, () => work(0)),
        task: (key) => tenSteps((n) => getOrSet(`${key}/${n}`, () => work(n))),
      }
