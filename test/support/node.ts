/**
 * V8 would optimise PGlite's WebAssembly in the background, which takes a second of processor time each time the
 * embedded store opens. No test runs long enough to gain that back.
 */
export const workerFlags = ["--liftoff-only"]

/** A process that a test starts is too short-lived to gain from optimised JavaScript either. */
export const nodeFlags = [...workerFlags, "--no-opt"]

/**
 * Most tests of the command and of the MCP proxy run them in the test's own process, because a new one takes longer to
 * start than such a test takes. With REPRISE_TEST_PROCESSES=1 the same tests start the built command every time.
 */
export const isAlwaysProcess = Boolean(process.env.REPRISE_TEST_PROCESSES)
