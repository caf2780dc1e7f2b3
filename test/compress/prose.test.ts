import fc from "fast-check"
import { countTokens } from "gpt-tokenizer/encoding/o200k_base"
import { describe, expect, test } from "vitest"
import { compressText, compressToolResult, TextTooLarge } from "../../src/compress/index.ts"
import { applyLegend } from "../../src/compress/prose/compress.ts"

const compressed = async (text) => (await compressText(text)).text

describe("filler", () => {
  test("goes, and is listed", async () => {
    const result = await compressText(
      "I hope this email finds you well. Please note that the refund of $1,250.00 was not sent, due to the fact that " +
        "card_42 expired. Basically, npm is, of course, fine.\n\nI hope this helps!",
    )
    expect(result.text).toBe("The refund of $1,250.00 was not sent, because card_42 expired. npm is fine.\n\n")
    expect(result.dropped.map(({ text }) => text)).toEqual([
      "I hope this email finds you well.",
      "Please note that",
      "due to the fact that",
      "Basically",
      "of course",
      "I hope this helps!",
    ])
    expect(result.factsKept).toBe(1)
  })

  test.each([
    "The balance is basically zero and not really due.",
    "Of course not.",
    "Can I cancel? Of course, but there is a fee.",
    "Is the refund approved? Obviously, Mr Smith.",
    "Will it fit? Basically, but not with the lid.",
    "Please note that down for the audit.",
    "Actually, no.",
    "Put them in order to see the trend.",
    "Run the migrations in order to avoid conflicts.",
    "Change the address in order to 5 Main Street.",
    "They will have the ability to leave.",
    'She wrote "Stop. Please note that we left in order to eat." on the door.',
    "Search for `in order to find` in the file.",
    "We read In Order To Live last week.",
    "I hope this helps!",
  ])("stays where it means something: %s", async (text) => {
    expect(await compressed(text)).toBe(text)
  })
})

describe("repeats", () => {
  const notice = "This order was refunded in full to the original payment method after a review by our billing team."

  test("in a run keep their count", async () => {
    const line = "ERROR could not reach db-1:5432"
    const result = await compressText(`INFO starting\n${`${line}\n`.repeat(40)}INFO connected\n`)
    expect(result.text).toBe(`INFO starting\n[40 times: ${line}]\nINFO connected\n`)
    expect(result.dropped).toEqual([{ kind: "repeat", text: line, count: 39 }])
  })

  test("of several sentences fold together", async () => {
    expect(await compressed(`${"The job started. It did not finish. ".repeat(9)}The job started.`)).toBe(
      "[9 times: The job started. It did not finish.] The job started.",
    )
  })

  test("that are scattered keep their places", async () => {
    const orders = (refunded) =>
      `Order 1 came. ${refunded}\nOrder 2 came.\nOrder 3 came. ${refunded}\nOrder 4. ${refunded}`
    expect(await compressed(orders(notice))).toBe(`Legend:\n§1 = ${notice}\n\n${orders("§1")}`)
    expect((await compressText(`See §1.\n${orders(notice)}`)).legend).toEqual({ "¶1": notice })
  })

  test("that differ in a number or a negation are not repeats", async () => {
    const text = "Invoice 1041 was paid on time. Invoice 1042 was paid on time. Invoice 1042 was not paid on time."
    expect(await compressed(text)).toBe(text)
  })

  test("fold without spaces between sentences, and with Windows line ends", async () => {
    expect(await compressed("订单尚未发货，请稍后再试。".repeat(6))).toBe("[6 times: 订单尚未发货，请稍后再试。]")
    expect(await compressed("waiting for the lock\r\n".repeat(6))).toBe("[6 times: waiting for the lock]\r\n")
  })
})

describe("long terms", () => {
  const term = "Federal Deposit Insurance Corporation"
  const verbs = ["insures", "audits", "closes", "rates", "advises", "fines", "lists", "sells"]
  const report = (name) => verbs.map((verb, i) => `In ${2000 + i} we saw ${name} as it ${verb} banks.`).join(" ")

  test("get a legend, outside quotations", async () => {
    const quote = ` It signs as "the ${term} board".`
    expect(await compressed(report(term) + quote)).toBe(`Legend:\nFDIC = ${term}\n\n${report("FDIC")}${quote}`)
  })

  test("never take initials that the text already uses", async () => {
    const result = await compressText(`FDIC is our code name. ${report(term)}`)
    expect(result.legend).not.toHaveProperty("FDIC")
  })
})

describe("code survives", () => {
  const padding = "Please note that the sample below was taken from the service as it ran on the first day.\n\n".repeat(
    12,
  )
  const comment = "Please note that we retry in order to recover.\n".repeat(4)
  test.each([
    ["a fence", `\`\`\`\n${comment}\n${comment}\`\`\``],
    ["a fence inside a fence", `\`\`\`\`md\n\`\`\`\n${comment}\`\`\`\n\`\`\`\``],
    ["a fence left open", `~~~\n${comment}`],
    ["an indented block", comment.replace(/^(?=.)/gm, "    ")],
    ["a docstring", `"""\n${comment}\n${comment}"""`],
    ["calls", "advance(the_cursor, 1)\n".repeat(6)],
    ["SQL", "INSERT INTO hits VALUES (1)\n".repeat(6)],
    ["YAML", "note: Please note that we retry in order to recover.\n".repeat(4)],
    ["CSV", `id,note\n${"7,Please note that we retry in order to recover.\n".repeat(4)}`],
    ["a table", "| Please note that we retry in order to recover. | 1 |\n".repeat(4)],
    ["a diff", `@@ -1 +1 @@\n \n${"-Please note that we retry in order to recover.\n".repeat(4)}`],
  ])("in %s", async (_, code) => {
    const text = await compressed(padding + code)
    expect(text).toMatch(/^\[12 times: The sample/)
    expect(text.endsWith(`\n\n${code}`)).toBe(true)
  })

  test("after a byte order mark", async () => {
    const code = `\ufeff~~~\n\n${comment}\n~~~`
    expect(await compressed(code)).toBe(code)
  })

  test("in a script, whatever it holds", async () => {
    const script = `#!/bin/sh\ncat <<EOF\n\n${comment}\nEOF\n`
    expect(await compressed(script)).toBe(script)
  })
})

test("apart from filler, the legend and the counts give back every word in order", async () => {
  const word = fc.constantFrom(
    "Central Payment Gateway Service",
    "customer relationship management platform",
    "not",
    "never",
    "of",
    "the",
    "42",
    "-3.5",
    "user_7",
    "`a. b`",
    '"x. y"',
    "CPGS",
    "§1",
    "very very very",
    "é",
    "订单。",
    "don't",
  )
  const sentence = fc.array(word, { minLength: 1, maxLength: 9 }).map((words) => `We ${words.join(" ")}.`)
  const gap = fc.constantFrom(" ", "\n", "\n\n", "\r\n")
  const document = fc
    .array(sentence, { minLength: 1, maxLength: 12 })
    .chain((pool) => fc.array(fc.tuple(fc.constantFrom(...pool), gap), { maxLength: 40, size: "max" }))
    .map((parts) => parts.flat().join(""))
  const squeeze = (text) => text.replace(/\s+/g, "")
  const seen = new Set()
  await fc.assert(
    fc.asyncProperty(document, async (text) => {
      const result = await compressText(text)
      const unfolded = applyLegend(result).replace(/\[(\d+) times: ([^\]]*)\]/g, (_, times, turn) => turn.repeat(times))
      expect(squeeze(unfolded)).toBe(squeeze(text))
      expect(result.compressionRatio).toBeGreaterThanOrEqual(1)
      for (const mark of ["times: ", "§1 = ", "CRMP = "]) if (result.text.includes(mark)) seen.add(mark)
    }),
    { seed: 3, numRuns: 300 },
  )
  expect(seen.size).toBe(3)
})

describe("tokens", () => {
  test("are the tokenizer's own count, across chunks", async () => {
    const text = Array.from({ length: 3000 }, (_, i) => `Please note that row ${i} isn't "ok",\n  see:${i}.`).join(
      "\n\n",
    )
    const result = await compressText(text)
    expect(result.originalTokens).toBe(countTokens(text))
    expect(result.compressedTokens).toBe(countTokens(result.text))
    expect(result.compressionRatio).toBe(result.originalTokens / result.compressedTokens)
  })

  test.each(["", " \n", "ok", "Stop at <|endoftext|> now.", "\ud800\0"])("%j has a ratio of 1", async (text) => {
    expect(await compressText(text)).toMatchObject({ text, compressionRatio: 1, dropped: [], factsKept: 1 })
  })
})

test("bad input is refused with its cause, but a tool result is never lost", async () => {
  await expect(compressText({ a: 1 })).rejects.toThrow("text must be a string, not object")
  const huge = "a".repeat(16_000_001)
  await expect(compressText(huge)).rejects.toBeInstanceOf(TextTooLarge)
  expect((await compressToolResult(huge)).length).toBe(huge.length)
})
