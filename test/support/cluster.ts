// A throwaway Postgres server on loopback, from whatever binaries this machine has.
import { execFileSync } from "node:child_process"
import { once } from "node:events"
import { appendFileSync, chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs"
import { createServer } from "node:net"
import { tmpdir } from "node:os"
import { delimiter, join } from "node:path"

export function findBinaries() {
  const debian = "/usr/lib/postgresql"
  const versions = existsSync(debian) ? readdirSync(debian).sort((a, b) => Number(b) - Number(a)) : []
  return [
    process.env.REPRISE_TEST_PG_BIN,
    ...versions.filter((version) => Number(version) >= 15).map((version) => join(debian, version, "bin")),
    ...(process.env.PATH ?? "").split(delimiter),
  ].find((folder) => folder && existsSync(join(folder, "initdb")) && existsSync(join(folder, "postgres")))
}

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1")
  await once(server, "listening")
  const { port } = server.address()
  await new Promise((resolve) => server.close(resolve))
  return port
}

/** Postgres refuses to run as root. */
export const unprivileged = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : {}

/** `init` fills the data folder in place of initdb, for a standby. Durability is the default unless `settings` say so. */
export async function startCluster({ settings = {}, init = undefined } = {}) {
  const home = mkdtempSync(join(tmpdir(), "reprise-pg-"))
  if (unprivileged.uid) chownSync(home, unprivileged.uid, unprivileged.gid)
  const data = join(home, "data")
  const port = await freePort()
  const run = (program, ...args) =>
    execFileSync(join(findBinaries(), program), args, { ...unprivileged, cwd: home, encoding: "utf8", stdio: "pipe" })

  if (init) init({ run, data })
  else run("initdb", "-D", data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
  const all = { port, listen_addresses: "127.0.0.1", unix_socket_directories: "", max_connections: 300, ...settings }
  for (const [name, value] of Object.entries(all))
    appendFileSync(join(data, "postgresql.conf"), `${name} = '${value}'\n`)

  const start = () => run("pg_ctl", "-D", data, "-l", join(home, "log"), "-w", "start")
  const stop = (mode = "immediate") => run("pg_ctl", "-D", data, "-m", mode, "-w", "stop")
  start()
  return {
    url: `postgres://postgres@127.0.0.1:${port}/postgres`,
    port,
    home,
    data,
    run,
    start,
    stop,
    destroy() {
      if (existsSync(join(data, "postmaster.pid"))) stop()
      rmSync(home, { recursive: true, force: true })
    },
  }
}
