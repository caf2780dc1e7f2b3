// Parsing text that may not be JSON.

/** Undefined if the text is not JSON. */
export function parseOrUndefined(text: string): unknown {
  try {
    return JSON.parse(text)
  } catch {
    return undefined
  }
}

/** The object or array that a text spells in JSON, if it does. */
export const parseContainer = (text: string): unknown => (/^\s*[[{]/.test(text) ? parseOrUndefined(text) : undefined)
