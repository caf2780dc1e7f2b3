// A scripted model for docs/guides/agent.md, so that the guide needs no API key. It speaks OpenAI's chat protocol on the
// port that is its argument. It calls `stock`, then `reorder`, and then answers.
import { randomUUID } from "node:crypto"
import { createServer } from "node:http"
import { json } from "node:stream/consumers"

function answerTo({ messages }) {
  const name = ["stock", "reorder"][messages.filter(({ role }) => role === "tool").length]
  if (!name) return { finish_reason: "stop", message: { role: "assistant", content: "I have reordered item 7." } }
  const call = { id: randomUUID(), type: "function", function: { name, arguments: '{"id":"7"}' } }
  return { finish_reason: "tool_calls", message: { role: "assistant", tool_calls: [call] } }
}

createServer((request, response) => {
  response.setHeader("content-type", "application/json")
  json(request)
    .then(answerTo)
    .then(
      (answer) => response.end(JSON.stringify({ choices: [{ index: 0, ...answer }] })),
      () => response.writeHead(400).end(JSON.stringify({ error: { message: "Post a chat request as JSON." } })),
    )
}).listen(Number(process.argv[2]), "127.0.0.1")
