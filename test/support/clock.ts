// Time that passes because a test says so.
import { onTestFinished } from "vitest"

/**
 * Takes over this process's clocks and the store's until the test ends. They go on ticking, and the function that is
 * returned moves them all forward by some milliseconds. Timers and other processes are left alone.
 */
export function movableClock(store) {
  let offset = 0
  const setStoreClock = (time) =>
    store.sql(`create or replace function reprise._now() returns timestamptz language sql stable parallel safe
      as $$ select ${time} $$`)
  onTestFinished(() => setStoreClock("statement_timestamp()"))
  for (const clock of [Date, performance]) {
    const real = Reflect.get(clock, "now")
    clock.now = () => real.call(clock) + offset
    onTestFinished(() => void (clock.now = real))
  }
  return async (ms) => {
    offset += ms
    await setStoreClock(`statement_timestamp() + interval '${offset} milliseconds'`)
  }
}
