// Building elements. Stored data only ever becomes a text node or an attribute's value: nothing here parses markup.

export type Child = Node | string | number | false | null | undefined | readonly Child[]

type Value = string | number | boolean | undefined
type Props = Record<string, Value | ((event: never) => unknown)>

const nodes = (children: readonly Child[]): Array<Node | string> =>
  children.flatMap((child) => {
    if (child === false || child === null || child === undefined) return []
    return child instanceof Node ? [child] : typeof child === "object" ? nodes(child) : [String(child)]
  })

export function fill(parent: Element, ...children: Child[]): void {
  parent.replaceChildren()
  for (const node of nodes(children)) parent.append(node)
}

/** `tag` may carry classes, as in `"div.card.wide"`. A prop is a listener, a CSS variable or an attribute. */
export function h<E extends HTMLElement = HTMLElement>(tag: string, props: Props = {}, ...children: Child[]): E {
  const [name = "div", ...classes] = tag.split(".")
  const element = document.createElement(name)
  if (classes.length > 0) element.className = classes.join(" ")
  for (const [key, value] of Object.entries(props)) {
    if (typeof value === "function") element.addEventListener(key.slice(2), value as EventListener)
    else if (key.startsWith("--")) element.style.setProperty(key, String(value))
    else if (value !== undefined && value !== false) element.setAttribute(key, value === true ? "" : String(value))
  }
  fill(element, children)
  return element as E
}
