// What the embedded store's owner and its clients say to each other: one JSON message a line.
import type { Socket } from "node:net"
import { LineSplitter } from "../../values/lines.ts"
import type { Cell, Statement, Table } from "../driver.ts"

export type Work = Required<Statement> | { readonly statements: readonly Statement[] } | { readonly script: string }
export type Request = Work & { readonly id: number; readonly isUrgent?: boolean }

export interface Reply {
  readonly id: number
  readonly cells?: Cell[]
  readonly tables?: Table[]
  readonly error?: { readonly code: string | undefined; readonly message: string }
}

export const send = (socket: Socket, message: Request | Reply): boolean => socket.write(`${JSON.stringify(message)}\n`)

export function receive<Message extends Request | Reply>(socket: Socket, handle: (message: Message) => void): void {
  const lines = new LineSplitter()
  // An error is followed by "close", which is what both sides act on.
  socket.on("error", () => {})
  socket.setEncoding("utf8").on("data", (chunk: string) => {
    for (const text of lines.push(chunk)) handle(JSON.parse(text) as Message)
  })
}
