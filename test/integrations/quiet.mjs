// Loaded before everything else. Frameworks report to their makers by default; in these tests nothing leaves the machine.
Object.assign(process.env, {
  DO_NOT_TRACK: "1",
  LANGCHAIN_TRACING_V2: "false",
  LANGSMITH_TRACING: "false",
  MASTRA_TELEMETRY_DISABLED: "1",
  NEXT_TELEMETRY_DISABLED: "1",
  OPENAI_AGENTS_DISABLE_TRACING: "1",
})

const { fetch } = globalThis
globalThis.fetch = async (input, init) => {
  const { hostname } = new URL(input.url ?? input)
  if (!["", "127.0.0.1"].includes(hostname)) throw new Error(`These tests make no request to ${hostname}.`)
  return fetch(input, init)
}
