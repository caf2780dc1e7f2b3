import { once } from "node:events"
import { createServer } from "node:http"
import { json } from "node:stream/consumers"
import { onTestFinished } from "vitest"

/** An embedding service on loopback. `answer` gives a status, a body and headers, or nothing to leave a request hanging. */
export async function embeddingService(answer) {
  const requests = []
  const server = createServer(async (request, response) => {
    const body = await json(request)
    requests.push({ url: request.url, key: request.headers.authorization, body })
    const [status, content, headers] = answer(body, requests.length) ?? []
    if (status) response.writeHead(status, headers).end(JSON.stringify(content))
  }).listen(0, "127.0.0.1")
  await once(server, "listening")
  onTestFinished(() => server.close().closeAllConnections())
  return { requests, options: { model: "m", baseUrl: `http://127.0.0.1:${server.address().port}/v1/` } }
}
