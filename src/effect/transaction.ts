// `withTransaction`: says that an effect is one transaction of a database that Reprise does not track.
import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import { beginTransaction, inTransaction, type TransactionEnd } from "../engine/index.ts"
import { withFrame } from "./service.ts"

/** An interruption can come while the commit is on its way. */
const endOf = (exit: Exit.Exit<unknown, unknown>): TransactionEnd =>
  Exit.isSuccess(exit) ? "commit" : Exit.hasInterrupts(exit) ? "unknown" : "rollback"

/**
 * Inside it, reads run live and are stored for nobody, and writes count when it ends. Success is the commit, and
 * failure is the rollback. Inside another `withTransaction`, it is a savepoint.
 */
export const withTransaction = <A, E, R>(body: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.contextWith((context: Context.Context<R>) =>
    Effect.acquireUseRelease(
      withFrame((frame) => {
        const transaction = beginTransaction("declared", frame)
        return Effect.succeed({
          transaction,
          fiber: inTransaction(transaction, () => Effect.runForkWith(context)(body)),
        })
      }),
      ({ fiber }) => Fiber.join(fiber),
      ({ transaction, fiber }) =>
        Effect.flatMap(Effect.andThen(Fiber.interrupt(fiber), Fiber.await(fiber)), (exit) =>
          Effect.promise(() => transaction.end(endOf(exit))),
        ),
    ),
  )
