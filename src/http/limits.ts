// The server's own limits. docs/http.md says what happens past each.
import { HOUR, MB, SECOND } from "../values/limits.ts"

export const httpLimits = {
  /** Room for the largest result that the engine stores, and for the escapes around it. */
  bodyBytes: 40 * MB,
  /** Compression holds the thread, and with it every client's heartbeat. */
  compressBytes: MB,
  /** Tasks, sessions and running steps. */
  open: 10_000,
  /** Of the arguments, results and recordings that they hold. */
  heldBytes: 512 * MB,
  /** What a parsed value is taken to hold, on top of its text. */
  bytesPerValue: 24,
  tools: 2000,
  /** In one request. The server applies them without a pause, so other clients wait meanwhile. */
  deferredEntries: 500,
  /** Of lists of tools that came as text. Their definitions take some twenty times as much. */
  rememberedToolsBytes: MB,
  timeout: { default: 10 * SECOND, min: 100, max: HOUR },
  /** Below the five minutes after which Node's `fetch` gives up on an answer. */
  wait: "4 minutes",
} as const
