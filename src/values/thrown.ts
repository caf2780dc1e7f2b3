// The message of anything that was thrown. `reprise --help` loads this, so it must not load Effect.
import { isNativeError } from "node:util/types"

/** An error of another realm is no instance of this one's `Error`. */
export const messageOf = (error: unknown): string =>
  isNativeError(error) || error instanceof Error ? error.message : String(error)
