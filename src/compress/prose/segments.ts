// Cuts text into sentences, lines and code. Whatever may be code counts as code, since leaving prose alone only costs a few
// tokens, while editing code breaks it. Joining every segment's `text` and `gap` gives the input back.

export interface Segment {
  /** A sentence may be edited, a line only folded when it repeats, and code is never touched. */
  readonly kind: "sentence" | "line" | "code"
  readonly text: string
  /** The white space that follows. */
  readonly gap: string
}

type Block = { kind: "fenced" | "source" | "log" | "text"; text: string }

/** Inline code and quotations, which stay word for word. One capture group, for `split`. */
export const VERBATIM = /(``[^\n]{1,2000}?``|`[^`]*`|"[^"]*"|“[^“”]*”|‘[^‘’]*’|(?<!\w)'[^'\n]*'(?!\w))/

const AFTER_SENTENCE = /(?<=[.!?])(?<!\b(?:e\.g|i\.e|vs|Mr|Mrs|Ms|Dr)\.)\s+/
const SENTENCE_GAP = new RegExp(`${VERBATIM.source}|${AFTER_SENTENCE.source}|(?<=[。！？])\\s*|\\r?\\n\\s*`, "g")
const SENTENCE_END = /[^\s.][.!?](?:\s|$)|[。！？]/
const FENCE = /^[ \t>]*(?:[-*] |\d+\. )?(`{3,}(?=[^`]*$)|~{3,})/
export const LOG_LINE =
  /^\[?(?:\d{4}-\d\d-\d\d[T ]\d\d:|\d\d:\d\d:\d\d|(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL)\b(?! *=))/
const CODE_SIGNS = [
  /^ |[\t\r]/, // indented, tab-separated, or redrawn in a terminal
  /^(?:[{}<>|$@"']|\[[[{"\d]|\]|\+\S|#[!a-z]|\/[/*]|--|\*\/)/, // markup, data, comments, quotations, diffs
  /[;{}([\\]$/,
  /^[\w.$]+\(.*\)$/, // a call
  /^[\w.$[\]-]+ *[-+:]?=/, // an assignment
  /^(?:- )?[a-z_][\w.-]*:(?: |$)/, // YAML
  /[,;|][A-Za-z"]|^[\d.]+[,;][\d.,;]*$| \| /, // delimited rows
  /^(?:import|export|from|def|class|function|const|let|var|return|package|echo|diff) \S+(?: *[=(:{]| import | from |$)/,
  /^(?:SELECT|INSERT|UPDATE|DELETE|CREATE|ALTER|DROP|WITH|FROM|WHERE|RUN|COPY) /,
]
const CODE_LINE = new RegExp(CODE_SIGNS.map((sign) => sign.source).join("|"))
/** With more unfenced code than this, the text is a source file, and what reads like prose is a comment or a string. */
const SOURCE_FILE_SHARE = 1 / 3

/** The test for the line that ends the fence, diff or triple-quoted string which this line opens. */
function closerOf(line: string): ((line: string) => boolean) | undefined {
  const fence = FENCE.exec(line)?.[1]
  if (fence) return (next) => next.trimEnd().endsWith(fence) && FENCE.test(next)
  if (/^@@ -\d/.test(line)) return (next) => !/^[-+@\\\s]/.test(next)
  const quotes = ['"""', "'''"].find((mark) => line.split(mark).length % 2 === 0)
  return quotes ? (next) => next.includes(quotes) : undefined
}

/** Paragraphs, each with the blank lines after it. One line of code makes its whole paragraph code. */
function blocksOf(text: string): Block[] {
  const blocks: Block[] = []
  let open: Block | undefined
  let closes: ReturnType<typeof closerOf>
  for (const [line] of text.matchAll(/[^\n]*\n|[^\n]+/g)) {
    const content = line.trimEnd()
    const last = blocks.at(-1)
    if (last && (closes || content === "")) {
      last.text += line
      if (closes?.(line)) closes = undefined
      open = undefined
      continue
    }
    closes = closerOf(line)
    const kind = closes ? "fenced" : LOG_LINE.test(content) ? "log" : CODE_LINE.test(content) ? "source" : "text"
    const joins = kind === "text" || kind === "source"
    if (open && joins) {
      open.text += line
      if (kind === "source") open.kind = kind
    } else {
      const block: Block = { kind, text: line }
      blocks.push(block)
      open = joins ? block : undefined
    }
  }
  return blocks
}

export function segmentsOf(text: string): Segment[] {
  // A byte order mark would hide what the first line starts with.
  const body = text.replace(/^\uFEFF/, "")
  const blocks = blocksOf(body)
  const size = (kind: Block["kind"]) =>
    blocks.reduce((sum, block) => sum + (block.kind === kind ? block.text.length : 0), 0)
  const isSourceFile = body.startsWith("#!") || size("source") > (size("source") + size("text")) * SOURCE_FILE_SHARE

  const segments: Segment[] = body === text ? [] : [{ kind: "code", text: "\uFEFF", gap: "" }]
  const add = (kind: Segment["kind"], part: string) => {
    const content = part.trimEnd()
    segments.push({ kind, text: content, gap: part.slice(content.length) })
  }
  for (const block of blocks) {
    if (block.kind === "log") add("line", block.text)
    else if (block.kind !== "text" || isSourceFile) add("code", block.text)
    else {
      const kind = SENTENCE_END.test(block.text) ? "sentence" : "line"
      let start = 0
      for (const match of block.text.matchAll(SENTENCE_GAP)) {
        if (match[1] !== undefined) continue
        const end = match.index + match[0].length
        add(kind, block.text.slice(start, end))
        start = end
      }
      if (start < block.text.length) add(kind, block.text.slice(start))
    }
  }
  return segments
}
