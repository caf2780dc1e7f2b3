// Yesterday's sales for each tenant, emailed once a day however often this runs and whatever is fixed in between.
import { and, eq, sum } from "drizzle-orm"
import { drizzle } from "drizzle-orm/node-postgres"
import { date, integer, pgTable, pgView, text } from "drizzle-orm/pg-core"
import type { Client, Pool } from "pg"
import { taskKeyFor, tool, withTask } from "reprise"
import { track } from "reprise/sql"

const tenants = pgTable("tenants", { id: text().primaryKey(), email: text().notNull() })
const lines = pgView("order_lines", { tenant: text(), day: date(), product: text(), cents: integer() }).existing()

export interface Mail {
  day: string
  to: string
  text: string
}

let db: ReturnType<typeof drizzle<Record<string, never>, Pool | Client>>
let send: (mail: Mail) => Promise<void>

/** job.ts gives the real database and mail service, and the test gives its own. */
export function connect(client: Pool | Client, sendMail: typeof send): void {
  // Reprise finds the tables behind each query, and watches them for changes by anyone.
  db = track(drizzle(client), { watch: true })
  send = sendMail
}

const listTenants = tool({ name: "list_tenants", kind: "read", reads: [] }, () =>
  db.select().from(tenants).orderBy(tenants.id),
)

const salesOf = tool({ name: "sales_of", kind: "read", reads: [] }, (tenant: string, day: string) =>
  db
    .select({ product: lines.product, cents: sum(lines.cents).mapWith(Number) })
    .from(lines)
    .where(and(eq(lines.tenant, tenant), eq(lines.day, day)))
    .groupBy(lines.product)
    .orderBy(lines.product),
)

// The day alone identifies an email, in the tenant's namespace. Other figures or a new address make no second one.
const email = tool(
  {
    name: "email_report",
    kind: "write",
    writes: [],
    once: (mail) => mail.day,
    key: (mail) => mail.day,
    receiptTtl: "forever",
  },
  (mail: Mail) => send(mail),
)

const dayBefore = (date: string) => new Date(Date.parse(date) - 86_400_000).toISOString().slice(0, 10)

/** Answers with each tenant's report as it stands now, whether or not it was sent. */
export async function sendReports(date: string): Promise<Record<string, string>> {
  const day = dayBefore(date)
  const reports: Record<string, string> = {}
  const failures: unknown[] = []

  for (const tenant of await listTenants()) {
    const report = async () => {
      const sales = await salesOf(tenant.id, day)
      const text =
        sales.map(({ product, cents }) => `${product}: $${(cents / 100).toFixed(2)}`).join("\n") || "No sales."
      await email({ day, to: tenant.email, text })
      reports[tenant.id] = text
    }
    // One tenant's trouble must not cost the others their report.
    await withTask(taskKeyFor("sales-report", day), report, { namespace: tenant.id }).catch((error: unknown) =>
      failures.push(error),
    )
  }

  if (failures.length > 0) throw new AggregateError(failures, `No report for ${failures.length} of the tenants.`)
  return reports
}
