// The commands that work on text, and need no store.
import { type Command, InvalidArgumentError, Option } from "commander"
import { withExamples, withJson } from "../options.ts"

function thresholds(text: string): number[] {
  const list = text.trim().split(/\s*,\s*|\s+/)
  if (list.every((item) => /^(0?\.\d+|[01]|1\.0+)$/.test(item))) return list.map(Number)
  throw new InvalidArgumentError("Give numbers from 0 to 1, such as 0.8,0.9.")
}

export function register(program: Command): void {
  withExamples(
    withJson(program.command("compress").description("shorten JSON or text for a model to read")),
    "reprise compress orders.json",
    "cat app.log | reprise compress --nli --json",
    "reprise compress orders.json | reprise compress --expand",
  )
    .argument("[file]", "default: standard input")
    .addOption(new Option("--expand", "turn compressed JSON back into JSON").conflicts(["nli", "hhem"]))
    .addOption(new Option("--nli [model]", "score faithfulness with a local model").conflicts("hhem"))
    .option("--hhem <url>", "score faithfulness with a sidecar")
    .action(async (file, flags) => (await import("../actions/compress.ts")).compress(file, flags))

  withExamples(
    withJson(program.command("calibrate").description("count semantic hits and wrong hits per threshold")),
    "reprise calibrate pairs.jsonl",
    "reprise calibrate pairs.jsonl --nli",
    "reprise calibrate pairs.jsonl --model nomic-embed-text --base-url http://localhost:11434/v1",
  )
    .argument("<pairs>", 'a file of lines such as {"a": "…", "b": "…", "same": true}')
    .option("--thresholds <list>", "default: 0.7 to 0.99", thresholds)
    .option("--model <name>", "a local model's name or folder, or the service's model")
    .option("--base-url <url>", "embed with a service that speaks OpenAI's API")
    .option("--api-key-env <name>", "the environment variable that holds the service's key")
    .option("--verify", "verify by the word rules (default: with the default model only)")
    .option("--no-verify", "leave them out")
    .addOption(new Option("--nli [model]", "verify with a local model instead").conflicts(["hhem", "verify"]))
    .addOption(new Option("--hhem <url>", "verify with a sidecar instead").conflicts("verify"))
    .action(async (file, flags) => (await import("../actions/calibrate.ts")).calibrate(file, flags))
}
