// The server's own limits. docs/http.md says what happens past each.
import { HOUR, MB, SECOND } from "../values/limits.ts"

export const httpLimits = {
  /** Room for the largest result that the engine stores, and for the escapes around it. */
  bodyBytes: 40 * MB,
  /** Compression blocks the server's thread, and so delays every client's heartbeat. */
  compressBytes: MB,
  /** How many tasks, sessions and running steps may be open. */
  open: 10_000,
  /** The size of the arguments, results and recordings that those hold. */
  heldBytes: 512 * MB,
  /** The memory that each parsed value is assumed to take, on top of its text. */
  bytesPerValue: 24,
  tools: 2000,
  /** In one request. The server applies them without a pause, so other clients wait meanwhile. */
  deferredEntries: 500,
  /** The JSON of the tools, and of the lists of tools, that are kept checked. Their definitions take twenty times as much. */
  rememberedToolsBytes: MB,
  timeout: { default: 10 * SECOND, min: 100, max: HOUR },
  /** Below the five minutes after which Node's `fetch` gives up on an answer. */
  wait: "4 minutes",
} as const
