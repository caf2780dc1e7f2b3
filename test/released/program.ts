// The program whose store each release leaves in this folder. It must never change what it asks for.
import { taskKeyFor } from "reprise"

export const options = { retention: "forever" }
export const orders = {
  at: new Date(0),
  total: 10n ** 20n,
  byShop: new Map([["acme", [1, "\0"]]]),
  raw: Buffer.from("hi"),
}

export function program({ tool, withTask, invalidate }) {
  const ran = []
  const does = (name, result) => () => (ran.push(name), result)
  const kept = { version: 1, ttl: "forever" }
  const lasting = { kind: "write", writes: ["mail"], receiptTtl: "forever" }
  const list = tool({ name: "list", kind: "read", reads: (shop) => [`orders/${shop}`], ...kept }, does("list", orders))
  const send = tool({ name: "send", once: "task", ...lasting }, does("send", "sent"))
  const charge = tool({ name: "charge", once: (id) => id, partition: "eu", ...lasting }, (id) => {
    ran.push("charge")
    if (id === "lost") throw new Error("timeout")
    return { id }
  })

  const report = (shop, fails = false) =>
    withTask(
      taskKeyFor("report", shop, { day: new Date(0) }),
      async (task) => {
        const results = [await list(shop), await task.step("summary", does("summary", "fine"), kept), await send(shop)]
        if (fails) throw new Error("later")
        return { results, sources: task.steps.map((step) => step.source) }
      },
      { ttl: "forever" },
    )

  /** Leaves a fresh recording, an outdated one, a failed attempt, a receipt and a write in doubt. */
  async function fill() {
    for (const shop of ["fresh", "stale"]) await report(shop)
    await invalidate("orders/stale/17")
    await charge("paid")
    await Promise.allSettled([report("failed", true), charge("lost")])
  }
  return { ran, report, charge, fill }
}
