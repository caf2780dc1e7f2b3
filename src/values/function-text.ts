/** The source text of a function or a class, even if it has a `toString` of its own. */
export const functionText = (fn: unknown): string => Function.prototype.toString.call(fn)
