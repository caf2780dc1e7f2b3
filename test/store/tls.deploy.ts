// A real server that accepts only TLS, with a certificate for "localhost" from an issuer of its own.
import { execFileSync } from "node:child_process"
import { mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { createEngine } from "reprise"
import { afterAll, afterEach, beforeAll, expect, test, vi } from "vitest"
import { startCluster, unprivileged } from "../support/cluster.ts"
import { sqlOn } from "../support/stores.ts"

const RULES = `
  local all all trust
  hostssl all postgres 127.0.0.1/32 trust
  hostssl all certified 127.0.0.1/32 cert
  hostnossl all plain 127.0.0.1/32 trust`

let cluster
const file = (name) => join(cluster.data, name)

beforeAll(async () => {
  cluster = await startCluster({
    settings: { ssl: "on", ssl_ca_file: "ca.crt", fsync: "off", unix_socket_directories: "." },
    init({ run, data }) {
      run("initdb", "-D", data, "-U", "postgres", "-E", "UTF8", "--no-locale", "--no-sync")
      writeFileSync(join(data, "pg_hba.conf"), RULES)
      const openssl = (line) => execFileSync("openssl", line.split(" "), { ...unprivileged, cwd: data, stdio: "pipe" })
      const issue = (name, subject, more = "") =>
        openssl(
          `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ${name}.key -out ${name}.crt -subj /CN=${subject}${more}`,
        )
      issue("ca", "issuer")
      issue("other", "stranger")
      issue("server", "localhost", " -CA ca.crt -CAkey ca.key -addext subjectAltName=DNS:localhost")
      issue("client", "certified", " -CA ca.crt -CAkey ca.key")
      openssl("pkcs12 -export -in client.crt -inkey client.key -out client.p12 -passout pass:hush")
    },
  })
  const roles = "create role certified login superuser; create role plain login superuser"
  cluster.run("psql", "-h", cluster.data, "-p", String(cluster.port), "-U", "postgres", "-c", roles)
})
afterAll(() => cluster?.destroy())
afterEach(() => vi.unstubAllEnvs())

/** "TLS", "plain", or the code of the failure. `@name` in the query is one of the files above. */
async function connect(at, query = "") {
  const databaseUrl = `postgres://${at}:${cluster.port}/postgres?${query.replace(/@([\w.]*)/g, (_, name) => file(name))}`
  await using engine = createEngine({ databaseUrl, onWarning() {} })
  try {
    await engine.invalidate("a")
  } catch (error) {
    return error.code
  }
  const [{ ssl }] = await sqlOn(engine, "select ssl from pg_stat_ssl where pid = pg_backend_pid()")
  return ssl ? "TLS" : "plain"
}

const UNKNOWN_ISSUER = /SELF_SIGNED|UNABLE_TO_(VERIFY|GET_ISSUER)/
const WRONG_NAME = "ERR_TLS_CERT_ALTNAME_INVALID"
const REFUSED = "28000"

test.each([
  ["postgres@127.0.0.1", "", "TLS"],
  ["postgres@127.0.0.1", "sslmode=allow", "TLS"],
  ["postgres@127.0.0.1", "sslmode=require&supa=base-pooler.x", "TLS"],
  ["postgres@127.0.0.1", "sslmode=require&uselibpqcompat=true", "TLS"],
  ["postgres@127.0.0.1", "sslmode=no-verify", "TLS"],
  ["postgres@127.0.0.1", "ssl=no-verify", "TLS"],
  ["postgres@127.0.0.1", "sslmode=require&sslaccept=accept_invalid_certs", "TLS"],
  ["postgres@127.0.0.1", "sslmode=verify-ca&sslrootcert=@ca.crt", "TLS"],
  ["postgres@localhost", "sslmode=verify-full&sslrootcert=@ca.crt", "TLS"],
  ["postgres@localhost", "sslaccept=strict&sslcert=@ca.crt", "TLS"],
  ["postgres@localhost", "hostaddr=127.0.0.1&sslmode=verify-full&sslrootcert=@ca.crt", "TLS"],
  ["certified@127.0.0.1", "sslcert=@client.crt&sslkey=@client.key", "TLS"],
  ["certified@127.0.0.1", "sslidentity=@client.p12&sslpassword=hush&sslcert=@ca.crt", "TLS"],
  ["plain@127.0.0.1", "", "plain"],
  ["postgres@localhost", "host=@&sslmode=require", "plain"],

  ["postgres@127.0.0.1", "sslmode=disable", REFUSED],
  ["plain@127.0.0.1", "sslmode=require", REFUSED],
  ["plain@127.0.0.1", "sslmode=no-verify", REFUSED],
  ["postgres@localhost", "sslmode=verify-full", UNKNOWN_ISSUER],
  ["postgres@localhost", "sslMode=verify-ca", UNKNOWN_ISSUER],
  ["postgres@localhost", "ssl=true", UNKNOWN_ISSUER],
  ["postgres@localhost", "sslrootcert=system", UNKNOWN_ISSUER],
  ["postgres@localhost", "sslmode=prefer&sslaccept=strict", UNKNOWN_ISSUER],
  ["postgres@localhost", "sslmode=require&sslrootcert=@other.crt", UNKNOWN_ISSUER],
  ["postgres@localhost", "sslmode=verify-ca&sslrootcert=@other.crt&sslaccept=accept_invalid_certs", UNKNOWN_ISSUER],
  ["postgres@127.0.0.1", "sslmode=verify-full&sslrootcert=@ca.crt", WRONG_NAME],
  ["postgres@127.0.0.1", "sslaccept=strict&sslcert=@ca.crt", WRONG_NAME],
])("%s with ?%s gives %s", async (at, query, outcome) => {
  expect(await connect(at, query)).toMatch(outcome)
})

test("psql's variables and its folder of certificates count", async () => {
  vi.stubEnv("PGSSLMODE", "verify-full")
  expect(await connect("postgres@localhost")).toMatch(UNKNOWN_ISSUER)
  vi.stubEnv("HOME", cluster.home)
  mkdirSync(join(cluster.home, ".postgresql"))
  execFileSync("cp", [file("ca.crt"), join(cluster.home, ".postgresql/root.crt")])
  expect(await connect("postgres@localhost")).toBe("TLS")
  vi.stubEnv("PGSSLROOTCERT", file("other.crt"))
  expect(await connect("postgres@localhost")).toMatch(UNKNOWN_ISSUER)
})
