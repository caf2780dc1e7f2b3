// A folder for the guide's samples, with the `shop.mjs` that they import. It lies here so that they find the packages.
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { sample } from "./support.mjs"

const shop = (folder) => `
import { appendFileSync, readFileSync } from "node:fs"
const folder = ${JSON.stringify(folder)}
const ran = (name) => appendFileSync(folder + "/ran.txt", name + " ")
export const user = { id: "ann" }
export const userOf = (request) => ({ id: request.headers.get("x-user") })
export const shop = {
  stock: () => (ran("stock"), readFileSync(/* turbopackIgnore: true */ folder + "/stock.txt", "utf8")),
}`

export function newApp(t, ...samples) {
  const folder = mkdtempSync(join(import.meta.dirname, "app-"))
  t.after(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }))
  const write = (file, text) => {
    mkdirSync(dirname(join(folder, file)), { recursive: true })
    writeFileSync(join(folder, file), text)
  }
  for (const file of samples) write(file, sample(file))
  write("shop.mjs", shop(folder))
  write("stock.txt", "5 left")
  write("ran.txt", "")
  const take = () => {
    const ran = readFileSync(join(folder, "ran.txt"), "utf8").trim()
    write("ran.txt", "")
    return ran
  }
  return { folder, write, take }
}
