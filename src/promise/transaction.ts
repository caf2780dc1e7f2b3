// `withTransaction`: says that a function is one transaction of a database that Reprise does not track.
import { ambient, beginTransaction, inTransaction } from "../engine/index.ts"
import { checkBody } from "../values/text.ts"

/**
 * Inside it, reads run live and are stored for nobody, and writes count when it ends. `body` resolving is the commit,
 * and rejecting is the rollback. Inside another `withTransaction`, it is a savepoint.
 */
export async function withTransaction<A>(body: () => A): Promise<Awaited<A>> {
  checkBody(body, "withTransaction")
  const transaction = beginTransaction("declared", ambient.getStore())
  try {
    const result = await inTransaction(transaction, async () => await body())
    await transaction.end("commit")
    return result
  } catch (error) {
    await transaction.end("rollback")
    throw error
  }
}
