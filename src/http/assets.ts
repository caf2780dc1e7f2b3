// The inspector's files. They hold no data, so they need no token.
import { readFile } from "node:fs/promises"
import { createRequire } from "node:module"
import { reply } from "./reply.ts"

const assets = new Map([
  ["/", ["index.html", "text/html"]],
  ["/app.js", ["app.js", "text/javascript"]],
  ["/app.css", ["app.css", "text/css"]],
  ["/icon.svg", ["icon.svg", "image/svg+xml"]],
])

export async function inspectorAsset(path: string): Promise<Response | undefined> {
  const [file, type] = assets.get(path) ?? []
  if (!file) return undefined
  const text = await readFile(createRequire(import.meta.url).resolve(`#inspector/${file}`), "utf8")
  return reply(text, `${type}; charset=utf-8`)
}
