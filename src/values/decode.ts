/** The text of a file that a person has saved. It throws if the bytes are in no encoding that can be told for sure. */
export function decodeFile(bytes: Buffer): string {
  // Windows PowerShell writes UTF-16.
  const encoding = { fffe: "utf-16le", feff: "utf-16be" }[bytes.toString("hex", 0, 2)]
  return new TextDecoder(encoding, { fatal: true }).decode(bytes)
}
