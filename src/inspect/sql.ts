// SQL as a user typed it. It sees every namespace, so it is for those who may read the store itself.

import type { Engine } from "../engine/index.ts"
import { runStatement, type SqlResult } from "../store/adhoc.ts"
import { InvalidInput } from "../values/errors.ts"
import { checked, type Inspection } from "./request.ts"

export interface SqlOptions {
  /** The values of `$1`, `$2` and so on. */
  readonly params?: ReadonlyArray<string | null> | undefined
  /** Lets the statement change the database. */
  readonly write?: boolean | undefined
}

/** One statement. */
export const sql = (engine: Engine, statement: string, options: SqlOptions = {}): Inspection<SqlResult> =>
  checked(() => {
    if (typeof statement !== "string" || statement.trim() === "" || statement.includes("\0"))
      throw new InvalidInput("The SQL statement", "must be text, such as: select * from reprise.trajectories")
    return runStatement(engine.store.database, statement, options.params ?? [], options.write === true)
  })
