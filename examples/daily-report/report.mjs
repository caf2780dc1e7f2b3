// A daily sales report over one CSV file per shop. The tools read and change real files. One delay is simulated: a
// shop's opening hours stand for an answer of a remote service.
import { appendFile, readdir, readFile } from "node:fs/promises"
import { join } from "node:path"
import { setTimeout } from "node:timers/promises"
import { taskKeyFor } from "reprise"

export const REMOTE_MS = 200

export function dailyReport({ tool, withTask }, folder) {
  const fileOf = (shop) => join(folder, `${shop}.csv`)

  // These reads give every caller the same answer, so tasks may share them and a plan may start them early.
  const read = { kind: "read", partition: "shared" }

  const listShops = tool({ ...read, name: "list_shops", reads: ["shops"] }, async () =>
    (await readdir(folder)).map((file) => file.replace(/\.csv$/, "")).sort(),
  )

  const salesOf = tool({ ...read, name: "sales_of", reads: (shop) => [`orders/${shop}`] }, async (shop) => {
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

  const hoursOf = tool({ ...read, name: "hours_of", reads: [] }, (shop, day) =>
    setTimeout(REMOTE_MS, shop === "station" || new Date(day).getUTCDay() !== 0 ? 10 : 0),
  )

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

  async function report(task, day) {
    const sales = []
    for (const shop of await listShops()) sales.push({ ...(await salesOf(shop)), hours: await hoursOf(shop, day) })
    const summarise = () => {
      const total = sales.reduce((sum, { cents }) => sum + cents, 0)
      const top = sales.reduce((a, b) => (b.cents > a.cents ? b : a))
      const open = sales.filter(({ hours }) => hours > 0).length
      return `${dollars(total)} so far; ${top.shop} leads, mostly with ${top.best}; ${open} open on ${day}`
    }
    return { text: await task.step("summary", summarise, { inputs: [sales, day] }), task }
  }

  const run = (day) => withTask(taskKeyFor("daily-report", day), (task) => report(task, day), { plan: true })

  return { run, refund }
}

export const dollars = (cents) => (cents / 100).toLocaleString("en-US", { style: "currency", currency: "USD" })
