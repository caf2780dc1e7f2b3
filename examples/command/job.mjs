// A small job for trying the command on. Its prices drift, so that two recordings differ.
import { setTimeout as sleep } from "node:timers/promises"
import { taskKeyFor, tool, withTask } from "reprise"

const orders = tool(
  { name: "orders", kind: "read", partition: "shared", reads: (shop) => [`orders/${shop}`] },
  (_shop) => sleep(60, [{ item: "tea", count: 3 }]),
)
const price = tool({ name: "price", kind: "read", partition: "shared", reads: (item) => [`prices/${item}`] }, (_item) =>
  sleep(30, { cents: 400 + (Date.now() % 100) }),
)
const email = tool({ name: "email", kind: "write", writes: [], once: "task", key: (to) => to }, (_to, _text) =>
  sleep(20, "sent"),
)

await withTask(taskKeyFor("daily-report", "acme", "2027-01-04"), async () => {
  const [{ item, count }] = await orders("acme")
  const { cents } = await price(item)
  await email("sales@example.com", `Sold for ${count * cents} cents.`)
})
