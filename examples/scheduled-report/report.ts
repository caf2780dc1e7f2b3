// Yesterday's sales for each tenant, emailed once a day however often this runs and whatever is fixed in between.
import { taskKeyFor, tool, withTask } from "reprise"

export interface Mail {
  day: string
  to: string
  text: string
}

/** The outside world. job.ts connects it, and the test puts its own in place. */
export const services = {} as {
  query: <Row>(sql: string, params: string[]) => Promise<Row[]>
  send: (mail: Mail) => Promise<void>
}

const listTenants = tool({ name: "list_tenants", kind: "read", reads: ["tenants"] }, () =>
  services.query<{ id: string; email: string }>("select id, email from tenants order by id", []),
)

const salesOf = tool(
  { name: "sales_of", kind: "read", reads: (_tenant, day) => [`orders/${day}`] },
  (tenant: string, day: string) =>
    services.query<{ product: string; cents: number }>(
      `select product, sum(cents)::float8 as cents from orders
       where tenant = $1 and day = $2::text::date group by product order by product`,
      [tenant, day],
    ),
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
  (mail: Mail) => services.send(mail),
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
      const lines = sales.map(({ product, cents }) => `${product}: $${(cents / 100).toFixed(2)}`)
      const text = lines.join("\n") || "No sales."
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
