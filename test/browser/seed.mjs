// A small shop's jobs, for the inspector to show. The tools only wait.
import { setTimeout as sleep } from "node:timers/promises"
import { taskKeyFor } from "../../dist/index.js"
import { engineIn } from "./support.mjs"

export const MARKUP = `<img src=x onerror="document.title='run'"></pre><script>1</script>'"\u001b[31m\u202e`
export const reportKey = (shop) => taskKeyFor("daily-report", shop, "2027-01-04")

export async function seed() {
  const { tool, withTask, invalidate } = engineIn("shop")
  const read = (name, ms, space, result, cost) =>
    tool({ name, kind: "read", partition: "shared", cost, reads: (shop) => [`${space}/${shop}`] }, (shop) =>
      sleep(ms).then(() => result(shop)),
    )
  const refunded = new Set()
  const order = (id, total) => ({ id, status: refunded.has(id) ? "refunded" : "paid", total, currency: "EUR" })

  const settings = read("load_settings", 90, "settings", (shop) => ({ shop, currency: "EUR" }))
  const page = read("fetch_order_page", 260, "orders", () => [order(1041, 129.5), order(1042, 48)])
  const orders = tool({ name: "list_orders", kind: "read", reads: [] }, (shop) =>
    page(shop).then((all) => sleep(40, all)),
  )
  const payouts = read("list_payouts", 380, "orders", () => ({ pending: 177.5 - 48 * refunded.size }), 0.002)
  const stock = read("stock_levels", 210, "stock", () => ({ low: ["MUG-01"] }))
  const tickets = read("open_tickets", 170, "tickets", () => ({ open: 4 }))
  const rates = read("exchange_rates", 120, "rates", () => ({ USD: 1.09 }), 0.001)
  const render = tool({ name: "render_pdf", kind: "pure" }, (text) => sleep(190, { pages: 2, characters: text.length }))
  const email = tool({ name: "send_email", kind: "write", once: "task", writes: [], key: (to) => to }, () =>
    sleep(140, { id: "m_1" }),
  )
  const refund = tool(
    { name: "refund", kind: "write", once: (shop, id) => [shop, id], writes: (shop, id) => [`orders/${shop}/${id}`] },
    async (shop, id) => {
      if (shop !== "acme") throw new Error("timeout")
      refunded.add(id)
    },
  )

  const report = (shop, options) =>
    withTask(
      reportKey(shop),
      async (task) => {
        await settings(shop)
        const [all] = await Promise.all([orders(shop), payouts(shop), stock(shop), tickets(shop), rates("EUR")])
        await settings(shop)
        const paid = all.filter(({ status }) => status === "paid")
        const summary = await task.step("summarise", () => sleep(620, `${paid.length} paid of ${all.length} orders.`), {
          cost: 0.04,
        })
        await email(`ops@${shop}.example`, await render(summary))
      },
      options,
    )

  await Promise.all([report("acme"), report("globex"), report("initech"), report("hooli", { ttl: "1 ms" })])
  for (let run = 0; run < 6; run++) await Promise.all([report("acme"), report("globex")])
  await refund("acme", 1042)
  await report("acme")
  await invalidate("stock/globex")
  await withTask("refunds/initech", () => refund("initech", 1041)).catch(() => {})

  const odd = engineIn("<b>odd</b>")
  let calls = 0
  const echo = odd.tool({ name: "<i>echo</i>", kind: "read", reads: [MARKUP] }, (text) => ({
    [text]: text,
    calls: ++calls,
  }))
  const fail = odd.tool({ name: "<i>fail</i>", kind: "write", once: () => 1, writes: [MARKUP] }, () =>
    Promise.reject(new Error(MARKUP)),
  )
  for (let run = 0; run < 2; run++)
    await odd.withTask(MARKUP, () => echo(MARKUP).then(() => fail(MARKUP).catch(() => {})))
}
