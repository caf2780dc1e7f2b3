// The licences of the packages whose code is in the bundles, found from what esbuild really wrote.
import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"

const PACKAGE_FOLDER = /^.*node_modules\/(?:@[^/]+\/)?[^/]+/
const NOTICE_FILE = /^(?:(?:un)?licen[cs]e|copying|notice)\b/i

function noticeOf(folder) {
  const { name, version, license, author, homepage } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"))
  const texts = readdirSync(folder)
    .filter((file) => NOTICE_FILE.test(file))
    .map((file) => readFileSync(join(folder, file), "utf8").trim())
  return { title: `${name} ${version}`, license, credit: [author?.name ?? author, homepage].filter(Boolean), texts }
}

/** Throws if the text of a bundled package's licence cannot be found, so that nothing ships without it. */
export function noticesFor(metafiles) {
  const files = metafiles
    .flatMap(({ outputs }) => Object.values(outputs))
    .flatMap(({ inputs }) => Object.keys(inputs).filter((file) => inputs[file].bytesInOutput > 0))
  const folders = new Set(files.flatMap((file) => PACKAGE_FOLDER.exec(file) ?? []))
  const notices = [...folders].map(noticeOf).sort((a, b) => a.title.localeCompare(b.title, "en"))

  // drizzle-orm ships no licence file. The Apache licence names no holder, so another package's copy is the same text.
  const apache = notices.flatMap(({ texts }) => texts).find((text) => /^Apache License\s+Version 2\.0/.test(text))
  const apacheTerms = apache?.match(/^.*END OF TERMS AND CONDITIONS/s)?.[0]
  const sections = notices.map(({ title, license, credit, texts }) => {
    const text = texts.join("\n\n") || (license === "Apache-2.0" && apacheTerms)
    if (!text) throw new Error(`${title} is bundled, but ships no licence file. Make it a dependency instead.`)
    return [`${title} (${license})`, ...credit, "", text].join("\n")
  })
  return `${["The files in this folder include code from the packages below.", ...sections].join(`\n\n${"=".repeat(80)}\n`)}\n`
}
