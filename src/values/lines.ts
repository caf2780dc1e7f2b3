// Splits text that arrives in pieces into lines. `node:readline` would also split at characters that JSON may hold.

export class LineSplitter {
  /** What has arrived since the last line feed. */
  partial = ""

  /** Returns the lines that this piece completes. */
  push(piece: string): string[] {
    const lines = piece.split("\n")
    lines[0] = this.partial + lines[0]
    this.partial = lines.pop() ?? ""
    return lines
  }
}
