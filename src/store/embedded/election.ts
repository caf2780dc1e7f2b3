// The election of the one process that may open the embedded store's folder. PGlite has no lock of its own.
//
// A candidate listens on a socket, then creates `owner.N` naming that socket, where N is one more than the highest
// owner whose socket no longer answers. Creating the file is atomic, and the kernel closes a dead process's socket, so
// there is one owner and no lock to go stale.
import { randomBytes } from "node:crypto"
import { once } from "node:events"
import * as fs from "node:fs"
import { connect, type Server, type Socket } from "node:net"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { codeOf } from "../driver.ts"
import { handOver } from "./ownership.ts"

/** A socket's path may be about 100 bytes long, so one in a deep folder is reached through a temporary link. */
async function atSocket<A>(run: string, name: string, use: (address: string) => Promise<A>): Promise<A> {
  if (process.platform === "win32") return use(`\\\\.\\pipe\\reprise-${name}`)
  if (Buffer.byteLength(join(run, name)) < 100) return use(join(run, name))
  const link = join(tmpdir(), `reprise-${randomBytes(8).toString("hex")}`)
  fs.symlinkSync(run, link)
  return use(join(link, name)).finally(() => fs.unlinkSync(link))
}

const lastOwner = (run: string): number =>
  Math.max(0, ...fs.readdirSync(run).map((file) => Number(/^owner\.(\d+)$/.exec(file)?.[1] ?? 0)))

/** A connection to the given owner, or undefined if it is gone. */
export async function reachOwner(run: string, owner = lastOwner(run)): Promise<Socket | undefined> {
  try {
    return await atSocket(run, fs.readFileSync(join(run, `owner.${owner}`), "utf8"), async (address) => {
      const socket = connect(address)
      await once(socket, "connect")
      return socket
    })
  } catch (error) {
    if (["ENOENT", "ECONNREFUSED", "ECONNRESET"].includes(codeOf(error) ?? "")) return undefined
    throw error
  }
}

/** Starts `server` and tries to make it the owner. It stays the owner for as long as it listens. */
export async function tryToBecomeOwner(run: string, server: Server): Promise<boolean> {
  const name = `${randomBytes(6).toString("hex")}.sock`
  await atSocket(run, name, (address) => once(server.listen(address), "listening"))
  handOver(join(run, name))
  const remove = (file: string) => fs.rmSync(join(run, file), { force: true })
  server.once("close", () => remove(name))

  const last = lastOwner(run)
  const rival = await reachOwner(run, last)
  if (rival) {
    rival.destroy()
    return false
  }

  const draft = `${name}.draft`
  fs.writeFileSync(join(run, draft), name)
  handOver(join(run, draft))
  try {
    fs.linkSync(join(run, draft), join(run, `owner.${last + 1}`))
  } catch (error) {
    if (codeOf(error) === "EEXIST") return false
    throw error
  } finally {
    remove(draft)
  }
  // A candidate that was paused for long may have taken the number of an earlier owner, whose file was already removed.
  if (lastOwner(run) !== last + 1) return false
  if (last > 0) {
    const socket = fs.readFileSync(join(run, `owner.${last}`), "utf8")
    if (/^\w+\.sock$/.test(socket)) remove(socket)
    remove(`owner.${last}`)
  }
  return true
}
