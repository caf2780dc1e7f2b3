// A real PgBouncer in transaction mode, in front of a test's own server.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { freePort, unprivileged } from "./cluster.ts"

export async function startPgBouncer(serverUrl, users = ["postgres"]) {
  const url = new URL(serverUrl)
  const home = mkdtempSync(join(tmpdir(), "reprise-pgbouncer-"))
  chmodSync(home, 0o755)
  const port = await freePort()
  writeFileSync(join(home, "users"), users.map((user) => `"${user}" ""\n`).join(""))
  // Few sessions, handed out in turn, so that consecutive transactions of one client do get different ones.
  writeFileSync(
    join(home, "pgbouncer.ini"),
    `[databases]
* = host=${url.hostname} port=${url.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
auth_type = trust
auth_file = ${join(home, "users")}
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
max_client_conn = 500
`,
  )
  const child = spawn("/usr/sbin/pgbouncer", [join(home, "pgbouncer.ini")], { ...unprivileged, stdio: "pipe" })
  await new Promise((resolve, reject) => {
    child.stderr.on("data", (chunk) => chunk.includes("process up") && resolve())
    child.once("error", reject).once("exit", (code) => reject(new Error(`PgBouncer exited with ${code}`)))
  })
  url.port = port
  return {
    url: url.href,
    async stop() {
      child.kill("SIGKILL")
      await once(child, "exit")
      rmSync(home, { recursive: true })
    },
  }
}
