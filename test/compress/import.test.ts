import { expect, test, vi } from "vitest"

const loaded = vi.hoisted(() => vi.fn())
vi.mock("gpt-tokenizer/encoding/o200k_base", (importOriginal) => {
  loaded()
  return importOriginal()
})

test("the vocabulary loads on first use, not at import", async () => {
  const { compressText } = await import("../../src/compress/index.ts")
  expect(loaded).not.toHaveBeenCalled()
  await compressText("A parcel.")
  expect(loaded).toHaveBeenCalledOnce()
})
