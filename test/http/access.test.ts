// Tokens, Host and Origin, body limits, and the command.

import { once } from "node:events"
import { request } from "node:http"
import { expect, onTestFinished, test, vi } from "vitest"
import { httpLimits } from "../../src/http/limits.ts"
import { reprise } from "../cli/support.ts"
import { describeOneStore } from "../support/stores.ts"
import { requester, serveOn, startCommand, TOKEN } from "./support.ts"

const tool = { name: "get", kind: "read", version: 1 }

/** `fetch` does not let a caller set Host. */
async function statusWith(url, headers) {
  const [response] = await once(request(`${url}/healthz`, { headers, agent: false }).end(), "response")
  return response.resume().statusCode
}

describeOneStore("access", (store) => {
  test("every documented endpoint needs a token, and a read-only one changes nothing", async () => {
    const { url, ask } = await serveOn(store, { tokens: ["viewer,read-only"] })
    const document = await (await fetch(`${url}/openapi.json`)).json()
    expect(document.paths["/v1/tasks"].post.requestBody.content["application/json"].schema.required).toEqual(["key"])
    const allowed = []
    for (const [path, { post, get }] of Object.entries(document.paths)) {
      expect((post ?? get).responses.default.content).toHaveProperty(["application/problem+json"])
      const call = (token) => requester(url, token)(path.replace("{id}", "1"), post && {})
      expect(await call("wrong")).toMatchObject({ http: 401, error: "Unauthorized" })
      if (post && (await call("viewer")).http !== 403) allowed.push(path)
    }
    expect(allowed).toEqual(["/v1/task-keys", "/v1/tool-lists/lookup", "/v1/compress"])
    for (const path of ["/v1/trajectories", `/v1/trajectories?token=${TOKEN}`, "/metrics", "/V1/trajectories"])
      expect((await fetch(url + path)).status).toBe(401)
    for (const path of ["/healthz", "/readyz", "/"]) expect((await fetch(url + path)).status).toBe(200)
    expect(await ask("/v1/nothing")).toMatchObject({ http: 404, error: "NotFound" })
  })

  test("a token for one namespace reaches nothing of another", async () => {
    const own = `${store.namespace}-own`
    const { url, ask, client } = await serveOn(store, { tokens: [`tenant,namespace=${own}`] })
    const tenant = requester(url, "tenant")
    const admin = client()
    const mail = admin.tool({ name: "mail", kind: "write", once: () => 1 }, () => Promise.reject(new Error("timeout")))
    await admin.withTask("theirs", () => mail().catch(() => {}))
    await client({ token: "tenant" }).withTask("mine", (task) => task.step("x", () => 1))
    await admin.stats()

    expect((await tenant("/v1/trajectories?allNamespaces=true")).items).toMatchObject([{ key: "mine", namespace: own }])
    for (const path of ["runs", "receipts", "invalidations", "stats"]
      .map((name) => `/v1/${name}?allNamespaces=true`)
      .concat("/metrics", "/v1/access"))
      expect((await tenant(path)).raw).not.toMatch(new RegExp(`theirs|mail|${store.namespace}"`))
    const { namespace } = store
    const within = (await tenant("/v1/tasks", { key: "open" })).id
    const refused = await Promise.all([
      tenant(`/v1/trajectory?key=theirs&namespace=${namespace}`),
      tenant("/v1/tasks", { key: "theirs", namespace }),
      tenant("/v1/tasks", { key: "theirs", namespace, within }),
      tenant("/v1/steps", { tool, namespace }),
      tenant("/v1/invalidations", { spaces: ["*"], namespace }),
      tenant("/v1/forget", { key: "theirs", namespace }),
      tenant(`/v1/tool-lists/search?query=a&namespace=${namespace}`),
    ])
    expect(refused.map(({ http }) => http)).toEqual(Array(7).fill(403))
    const [receipt] = (await ask("/v1/receipts")).items
    expect((await tenant(`/v1/receipts/${receipt.id}/resolve`, { outcome: "retry" })).detail).toContain(
      "does not exist",
    )
    expect((await tenant("/v1/steps", { tool, within: (await ask("/v1/tasks", { key: "x" })).id })).http).toBe(410)
  })

  test("a foreign Host or Origin is refused", async () => {
    const { url } = await serveOn(store, { allowedHosts: ["Reprise.test"] })
    const { host, port } = new URL(url)
    const cases = [
      [{ host: `localhost:${port}` }, 200],
      [{ host: `[::1]:${port}` }, 200],
      [{ host: "reprise.test", origin: "https://reprise.test" }, 200],
      [{ host, origin: url }, 200],
      [{ host: `other.test:${port}` }, 403],
      [{ host: "localhost.other.test" }, 403],
      [{ host, origin: "http://other.test" }, 403],
      [{ host, origin: "http://127.0.0.1:1" }, 403],
      [{ host, origin: "null" }, 403],
    ]
    expect(await Promise.all(cases.map(([headers]) => statusWith(url, headers)))).toEqual(
      cases.map(([, status]) => status),
    )
  })

  test("compression has a small body limit and the server's scorer", async () => {
    const scorer = { id: "fixed", score: async (pairs) => pairs.map(() => 0.75) }
    const { url, ask } = await serveOn(store, { scorer })
    const text = JSON.stringify(
      Array.from({ length: 20 }, (_, id) => ({ id, status: "open" })),
      null,
      2,
    )
    const compressed = await ask("/v1/compress", { text, qualityCheck: true })
    expect(compressed.compressionRatio).toBeGreaterThan(2)
    expect(compressed.faithfulness).toBe(0.75)
    expect((await ask("/v1/compress", { text, scorer: url })).http).toBe(400)
    expect(await ask("/v1/compress", { text: "x".repeat(2 ** 20) })).toMatchObject({ http: 413, error: "BodyTooLarge" })
    expect((await ask("/v1/compress", { text }, { "content-type": "text/plain" })).http).toBe(415)
  })

  test("a body past the limit is refused, with or without a length", async () => {
    const spy = vi.spyOn(httpLimits, "bodyBytes", "get").mockReturnValue(1000)
    onTestFinished(() => spy.mockRestore())
    const { url, ask } = await serveOn(store)
    const headers = { authorization: `Bearer ${TOKEN}` }
    for (const body of ["x".repeat(1001), new Blob(["x".repeat(1001)]).stream()])
      expect((await fetch(`${url}/v1/tasks`, { method: "POST", body, duplex: "half", headers })).status).toBe(413)
    // As Python does, this client fails unless all of its body is taken.
    const sending = request(`${url}/v1/tasks`, { method: "POST", headers, agent: false }).end(Buffer.alloc(2 ** 24))
    const [[response]] = await Promise.all([once(sending, "response"), once(sending, "finish")])
    expect(response.resume().statusCode).toBe(413)
    expect((await ask("/v1/tasks", { key: "job" })).http).toBe(200)
  })

  test("a null option is left out, as the description says, and a null result is kept", async () => {
    const { ask } = await serveOn(store)
    const cached = { ...tool, ttl: "1 hour", cost: null }
    const call = (arg) => ask("/v1/steps", { tool: cached, tools: [cached], args: [arg], key: null, within: null })
    const first = await call({ id: null })
    expect((await ask(`/v1/steps/${first.id}/report`, { result: null, error: null })).http).toBe(200)
    expect(await call({ id: null })).toMatchObject({ source: "cache", result: null })
    const other = await call({})
    expect(other.source).toBe("live")
    expect((await ask(`/v1/steps/${other.id}/report`, { result: null, error: { name: "Oops" } })).http).toBe(200)
    expect((await call({})).source).toBe("live")
    const write = { name: "send", kind: "write", once: "key" }
    expect((await ask("/v1/steps", { tool: write, businessKey: null })).detail).toMatch(/^businessKey/)
    expect((await ask("/v1/steps", { tool: { ...write, once: null } })).detail).toMatch(/or "key"/)
  })

  test("the command prints its address and a new token, and lets an open task end before it stops", async () => {
    const { child, lastWord, exited } = startCommand(["--port", "0", "-n", store.namespace], {
      ...store.env,
      REPRISE_TOKEN: "",
    })
    const url = await lastWord()
    expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/)
    const ask = requester(url, await lastWord())
    const task = await ask("/v1/tasks", { key: "job" })
    const second = await startCommand(["--port", new URL(url).port], store.env).exited
    expect(second).toEqual({ code: 2, output: expect.stringContaining("in use") })
    child.kill("SIGTERM")
    await expect.poll(async () => (await ask("/readyz")).http, { timeout: 5000 }).toBe(503)
    expect((await ask("/v1/tasks", { key: "other" })).error).toBe("ShuttingDown")
    expect((await ask(`/v1/tasks/${task.id}/commit`, {})).summary.recorded).toBe(true)
    expect((await exited).code).toBe(0)
  })

  test.each([
    ["a-secret read-only", "after commas"],
    ["a-secret namespace=acme", "after commas"],
    ["a-secret;read-only", "after commas"],
    ["a-secret,namespace=Acme Corp", "short word"],
    ["a-secret,namespace=a,namespace=b", "only one namespace"],
  ])("%s is refused, and makes no token that reaches more than was meant", async (REPRISE_TOKEN, cause) => {
    const { code, stdout, stderr } = await reprise(["serve", "--port", "0"], { env: { ...store.env, REPRISE_TOKEN } })
    const output = stdout + stderr
    expect([code, output]).toEqual([2, expect.stringContaining(cause)])
    expect(output).not.toContain("a-secret")
  })

  test("tokens from the environment are never printed", async () => {
    const env = { ...store.env, REPRISE_TOKEN: " first-secret\nsecond-secret, read-only, namespace=acme\n" }
    const { child, lastWord, exited } = startCommand(["--port", "0"], env)
    const url = await lastWord()
    expect(await requester(url, "first-secret")("/v1/access")).toMatchObject({ readOnly: false, namespace: null })
    expect(await requester(url, "second-secret")("/v1/access")).toMatchObject({ readOnly: true, namespace: "acme" })
    child.kill("SIGINT")
    expect((await exited).output).not.toContain("secret")
    const mistyped = await startCommand(["--port", "0", "--token", "a-secret,readonyl"], store.env).exited
    expect(mistyped).toEqual({ code: 2, output: expect.not.stringContaining("a-secret") })
  })
})
