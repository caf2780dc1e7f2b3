import { expect, onTestFinished, test, vi } from "vitest"
import { openAIEmbedder, semantic } from "../../src/semantic/index.ts"
import { embeddingService } from "./service.ts"

const service = (answer) => embeddingService(() => answer)

test("posts the texts and returns the vectors in their order", async () => {
  const data = [
    { index: 1, embedding: [0, 1] },
    { index: 0, embedding: [1, 0] },
  ]
  const { requests, options } = await service([200, { data }])
  const vectors = await openAIEmbedder({ ...options, apiKey: "k", dimensions: 2 }).embed(["a", "b"])
  expect(vectors).toEqual([data[1].embedding, data[0].embedding])
  expect(requests).toMatchObject([
    { url: "/v1/embeddings", key: "Bearer k", body: { model: "m", input: ["a", "b"], dimensions: 2 } },
  ])
})

test("OPENAI_API_KEY goes to no other service, and nor does a text that is too long", async () => {
  vi.stubEnv("OPENAI_API_KEY", "sk-private")
  onTestFinished(() => void vi.unstubAllEnvs())
  const { requests, options } = await service([200, { data: [{ embedding: [1] }] }])
  const matcher = semantic({ embedder: openAIEmbedder({ ...options, maxChars: 5 }) })
  expect([await matcher.embed("short"), await matcher.embed("longer")]).toEqual([[1], undefined])
  expect(requests.map(({ key }) => key)).toEqual([undefined])
})

test.each([
  [[401, { error: "wrong key sk-private" }], /HTTP 401 .*wrong key \[key\]/],
  [[200, { data: [] }], /0 vectors came back for 1/],
  [[200, { result: 1 }], /failed: .*data/s],
  [undefined, /timeout/],
])("a failure names its cause: %j", async (answer, message) => {
  const embedder = openAIEmbedder({
    ...(await service(answer)).options,
    apiKey: "sk-private",
    timeoutMs: answer ? 30_000 : 50,
  })
  await expect(embedder.embed(["a"])).rejects.toThrow(message)
})

test("the id tells models, widths and services apart, and holds no key", async () => {
  const [{ options: one }, { options: two }] = [await service(), await service()]
  const ids = [one, two, { ...one, model: "n" }, { ...one, dimensions: 8 }].map((options) => openAIEmbedder(options).id)
  expect(new Set(ids).size).toBe(4)
  expect(openAIEmbedder({ ...one, baseUrl: `${one.baseUrl}?key=k1`, apiKey: "k2" }).id).toBe(ids[0])
  expect(() => openAIEmbedder({ ...one, baseUrl: "not a url" })).toThrow(/http\(s\) URL/)
  expect(() => openAIEmbedder({ model: "m", baseURL: "http://localhost:11434/v1" })).toThrow("baseURL is not an option")
})

test("one text is not held up by a busy service, and a batch is not sent again after another failure", async () => {
  const [busy, broken] = [await service([429, {}]), await service([400, {}])]
  await expect(semantic({ embedder: openAIEmbedder(busy.options) }).embed("a")).rejects.toThrow("HTTP 429")
  await expect(semantic({ embedder: openAIEmbedder(broken.options) }).embedAll(["a"])).rejects.toThrow("HTTP 400")
  expect([busy.requests.length, broken.requests.length]).toEqual([1, 1])
})
