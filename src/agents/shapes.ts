// Helpers for reading the objects of frameworks. Reprise imports no framework, so it has none of their types.

export type Loose = Record<PropertyKey, unknown>
export type Method = (...args: unknown[]) => unknown

export const isObject = (value: unknown): value is Loose => typeof value === "object" && value !== null

/** The value at a path, or undefined if the path ends early. */
export const at = (value: unknown, ...path: string[]): unknown =>
  path.reduce((inner, key) => (isObject(inner) ? inner[key] : undefined), value)

export const callOn = (target: Loose, method: string, ...args: unknown[]): unknown =>
  (target[method] as Method | undefined)?.apply(target, args)

export const without = (record: object, isLeftOut: (name: string) => boolean): Loose =>
  Object.fromEntries(Object.entries(record).filter(([name]) => !isLeftOut(name)))

/** A copy that is still of its class, with some members replaced. The original is not changed. */
export function copyWith<T extends object>(original: T, members: Loose): T {
  const descriptors = { ...Object.getOwnPropertyDescriptors(original), ...Object.getOwnPropertyDescriptors(members) }
  return Object.create(Object.getPrototypeOf(original), descriptors)
}
