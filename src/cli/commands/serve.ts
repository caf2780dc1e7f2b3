// `reprise serve`: the HTTP API and the inspector.
import type { Command } from "commander"
import type { ServeFlags } from "../actions/serve.ts"
import { repeated, wholeNumber, withExamples, withStoreOptions } from "../options.ts"

export function register(program: Command): void {
  const command = program
    .command("serve")
    .description("serve the HTTP API and the inspector")
    .option("-p, --port <number>", "0 picks a free one", wholeNumber(0, 65_535), 4747)
    .option("--host <address>", "the address to listen on", "127.0.0.1")
    .option(
      "--token <secret>",
      "SECRET[,read-only][,namespace=NAME]; repeatable (default: REPRISE_TOKEN, else a new one, which is printed)",
      repeated,
    )
    .option("--read-only", "limit every token to reading")
    .option("--allow-host <name>", "a host name by which clients reach the server; repeatable", repeated)
    .option("--scorer-url <url>", "an HHEM sidecar, for the quality check of /v1/compress")
    .action(async (flags: ServeFlags) => (await import("../actions/serve.ts")).serve(flags))
  withExamples(
    withStoreOptions(command),
    "reprise serve",
    "reprise serve --namespace acme --read-only",
    `REPRISE_TOKEN="$ADMIN $ACME,namespace=acme" reprise serve --host 0.0.0.0 --allow-host reprise.internal`,
  )
}
