import { createClient, taskKeyFor } from "reprise/client"

const { tool, withTask } = createClient() // REPRISE_URL and REPRISE_TOKEN

const listOrders = tool({ name: "list_orders", kind: "read", reads: (shop) => [`orders/${shop}`] }, async (shop) => [
  { shop, id: 17, at: new Date(0) },
])

await withTask(taskKeyFor("orders", "acme"), async (task) => {
  await listOrders("acme")
  console.log(task.steps[0].source) // live, and replay from then on
})
