/** `target` with some of its fields replaced. It keeps its class, and the original is left as it is. */
export const overlay = <T extends object>(
  target: T,
  fields: Record<PropertyKey, unknown>,
  traps?: ProxyHandler<T>,
): T =>
  new Proxy(target, {
    ...traps,
    get: (_, name) => (Object.hasOwn(fields, name) ? fields[name] : Reflect.get(target, name)),
    // A program may wrap one of those fields. On the original, its wrapper would be called by the very function it calls.
    defineProperty: (_, name, field) =>
      Reflect.defineProperty(Object.hasOwn(fields, name) ? fields : target, name, field),
  })
