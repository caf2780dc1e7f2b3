// A connection's database, role and search path, which decide what the names in a query mean. Postgres is asked for them
// once, and again after a statement that may have changed them unseen, such as a call of a function.
import { DATABASE_IDENTITY } from "../store/catalog.ts"

const SESSION = `select pg_catalog.json_build_object(
  'database', ${DATABASE_IDENTITY}, 'role', current_user, 'schemas', pg_catalog.current_schemas(true))::pg_catalog.text`

export class SessionMemo {
  #known: string | undefined
  #isFromTransaction = false

  /** As JSON. */
  get known(): string | undefined {
    return this.#known
  }

  async ask(send: (text: string) => Promise<string | undefined>, isInTransaction: boolean): Promise<string> {
    this.#isFromTransaction ||= isInTransaction
    return (this.#known = (await send(SESSION)) ?? "")
  }

  forget(): void {
    this.#known = undefined
  }

  /** What was set inside a transaction may end with it, or with a savepoint. */
  rollBack(): void {
    if (this.#isFromTransaction) this.forget()
    this.#isFromTransaction = false
  }

  borrowFrom(pool: SessionMemo): void {
    this.#known = pool.#known
  }

  returnTo(pool: SessionMemo): void {
    if (this.#known !== pool.#known) pool.forget()
  }
}
