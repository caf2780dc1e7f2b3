// A daily sales report over one CSV file per shop. The tools read and change real files; no delay is simulated.
import { appendFile, readdir, readFile } from "node:fs/promises"
import { join } from "node:path"
import { taskKeyFor } from "reprise"

export function dailyReport({ tool, withTask }, folder) {
  const fileOf = (shop) => join(folder, `${shop}.csv`)

  const listShops = tool({ name: "list_shops", kind: "read", reads: ["shops"] }, async () =>
    (await readdir(folder)).map((file) => file.replace(/\.csv$/, "")).sort(),
  )

  const salesOf = tool({ name: "sales_of", kind: "read", reads: (shop) => [`orders/${shop}`] }, async (shop) => {
    const byProduct = new Map()
    let cents = 0
    for (const line of (await readFile(fileOf(shop), "utf8")).trimEnd().split("\n")) {
      const [, product, amount] = line.split(",")
      byProduct.set(product, (byProduct.get(product) ?? 0) + Number(amount))
      cents += Number(amount)
    }
    const [[best]] = [...byProduct].sort((a, b) => b[1] - a[1])
    return { shop, cents, best }
  })

  const refund = tool(
    {
      name: "refund",
      kind: "write",
      writes: (shop, order) => [`orders/${shop}/${order}`],
      once: (shop, order) => [shop, order],
    },
    async (shop, order) => {
      const lines = (await readFile(fileOf(shop), "utf8")).split("\n")
      const [, product, amount] = lines.find((line) => line.startsWith(`${order},`)).split(",")
      await appendFile(fileOf(shop), `${order},${product},${-Number(amount)}\n`)
      return { cents: Number(amount) }
    },
  )

  const run = (day) =>
    withTask(taskKeyFor("daily-report", day), async (task) => {
      const sales = []
      for (const shop of await listShops()) sales.push(await salesOf(shop))
      const text = await task.step("summary", () => {
        const total = sales.reduce((sum, { cents }) => sum + cents, 0)
        const top = sales.reduce((a, b) => (b.cents > a.cents ? b : a))
        return `${dollars(total)} in all; ${top.shop} leads, mostly with ${top.best}`
      })
      return { text, task }
    })

  return { run, refund }
}

export const dollars = (cents) => (cents / 100).toLocaleString("en-US", { style: "currency", currency: "USD" })
