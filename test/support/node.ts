/**
 * For every Node process of the tests. V8 would optimise PGlite's WebAssembly in the background, which takes a second
 * of processor time each time the embedded store opens. No test runs long enough to gain that back.
 */
export const nodeFlags = ["--liftoff-only"]
