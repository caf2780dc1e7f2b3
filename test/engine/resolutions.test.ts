// Answering a write in doubt, when the answer may be late or wrong.
import { reportUsage } from "reprise"
import { expect, test } from "vitest"
import { commandOn } from "../cli/support.ts"
import { serveOn } from "../http/support.ts"
import { describeOneStore } from "../support/stores.ts"

describeOneStore("resolutions", (store) => {
  const command = commandOn(store)
  const receipt = async () =>
    (await store.sql("select * from reprise.receipts where namespace = $1", [store.namespace]))[0]

  function shop(engine = store.engine(), options = {}) {
    const bank = { payments: 0, isDown: true }
    const pay = engine.tool(
      { name: "pay", kind: "write", once: (id) => ["invoice", id], writes: ["paid"], ...options },
      () => {
        bank.payments++
        if (bank.isDown) throw new Error("timeout")
        return { id: "real" }
      },
    )
    return { engine, bank, pay, tryToPay: () => pay(17).catch((error) => error) }
  }

  const interfaces = {
    library: async () => store.engine().resolve,
    client: async () => (await serveOn(store)).client().resolve,
    command: async () => (id, answer) =>
      command.text(
        "resolve",
        id,
        `--${answer.outcome}`,
        ...(answer.try ? ["--try", String(answer.try)] : []),
        ...(answer.result ? ["--result", JSON.stringify(answer.result)] : []),
      ),
  }

  test.each(Object.keys(interfaces))("an answer about an earlier try is refused by the %s", async (name) => {
    const resolve = await interfaces[name]()
    const { bank, tryToPay } = shop()
    await tryToPay()
    const { id, ...first } = await receipt()
    expect(first).toMatchObject({ try: 1, error: "Error: timeout", business_key: ["invoice", 17] })
    await resolve(id, { outcome: "retry" })
    await tryToPay()
    await expect(resolve(id, { outcome: "retry", try: 1 })).rejects.toThrow("another try")
    await expect(resolve(id, { outcome: "retry" })).rejects.toThrow("which try")
    expect([await tryToPay(), bank.payments]).toMatchObject([{ _tag: "WriteInDoubt", receipt: id, try: 2 }, 2])

    await resolve(id, { outcome: "retry", try: 2 })
    bank.isDown = false
    await tryToPay()
    await expect(resolve(id, { outcome: "done", try: 2, result: "made up" })).rejects.toThrow("another try")
    await expect(resolve(id, { outcome: "done", try: 3, result: "made up" })).rejects.toThrow("its tool gave")
    expect([await tryToPay(), bank.payments]).toEqual([{ id: "real" }, 3])
  })

  test("a second answer about one try changes it only as a correction", async () => {
    const { engine, bank, tryToPay } = shop()
    await tryToPay()
    const { id } = await receipt()
    const answer = (resolution) => engine.resolve(id, { try: 1, ...resolution })
    await answer({ outcome: "retry" })
    await expect(answer({ outcome: "done", result: "a" })).rejects.toThrow("another answer")
    await answer({ outcome: "done", result: "a", correct: true })
    await answer({ outcome: "done", result: "a" })
    for (const other of [{ outcome: "retry" }, { outcome: "done", result: "b" }])
      await expect(answer(other)).rejects.toThrow("another answer")
    expect(await tryToPay()).toBe("a")

    await answer({ outcome: "retry", correct: true })
    bank.isDown = false
    expect(await tryToPay()).toEqual({ id: "real" })
    await expect(answer({ outcome: "retry", try: 2, correct: true })).rejects.toThrow("known to have run")
  })

  test("a result that is given late reaches a task which has recorded the write without it", async () => {
    const { engine, bank, pay } = shop()
    const job = () => engine.withTask("k", () => pay(17))
    await job().catch(() => {})
    const { id } = await receipt()
    await engine.resolve(id, { outcome: "done" })
    expect([await job(), await job()]).toEqual([undefined, undefined])
    await engine.resolve(id, { outcome: "done", result: "first" })
    expect([await job(), await job()]).toEqual(["first", "first"])
    await engine.resolve(id, { outcome: "done", result: "second", correct: true })
    expect([await job(), bank.payments]).toEqual(["second", 1])
    expect(
      await store.sql("select source from reprise.invalidations where namespace = $1 order by at", [store.namespace]),
    ).toEqual([{ source: "pay" }, { source: "the resolution of pay" }])
  })

  test("a business key keeps a masked argument masked", async () => {
    const { pay } = shop(undefined, { redact: [0], once: (card) => `card ${card}` })
    await pay("4111-1111").catch(() => {})
    expect((await receipt()).business_key).toBe("card [redacted]")
  })

  test("a hit on a receipt saves the usage that its write reported", async () => {
    const send = (engine) =>
      engine.tool({ name: "send", kind: "write", once: () => 1, cost: 9 }, () =>
        reportUsage({ cost: 0.5, inputTokens: 40 }),
      )()
    await send(store.engine())
    const later = store.engine()
    await send(later)
    expect((await later.stats()).total).toMatchObject({ hits: 1, savedCost: 0.5, savedInputTokens: 40 })
  })
})
