import { readFileSync } from "node:fs"
import { join } from "node:path"
import { root } from "./tools.ts"

/** The code blocks of one language on a page of the manual. */
export const samples = (page, language) =>
  Array.from(
    readFileSync(join(root, "docs", page), "utf8").matchAll(new RegExp(`^\`\`\`${language}\n([^]*?)^\`\`\``, "gm")),
    ([, code]) => code,
  )
