// What the store's catalogue says about the names in a query. `reprise._describe_names`, in migrations/routines/tracked.sql,
// gives these shapes.

/** The types whose values can be spelled in one way only, so that an equality names a key space. */
export type ColumnType = "text" | "integer" | "uuid" | "date" | "boolean" | "enum"

export interface Watch {
  /** The template. A column is null where an equality does not prove how its value is spelled. */
  readonly parts: ReadonlyArray<{ readonly text: string } | { readonly column: string | null }>
  readonly namespace: string | null
  readonly namespaceColumn: string | null
}

export interface Relation {
  /** As it is written in SQL, with its schema. */
  readonly label: string
  readonly schema: string
  readonly name: string
  /** The table to watch for it: its topmost parent, or itself. */
  readonly root: string
  /** The key spaces that are outdated when its definition changes. */
  readonly definitions: readonly string[]
  readonly kind: "table" | "view" | "materialized view" | "foreign table" | "system table" | "sequence" | "other"
  readonly isTemporary: boolean
  /** In order. */
  readonly columns: ReadonlyArray<readonly [name: string, type: ColumnType | null]>
  readonly query: string | null
  /** The row security policies that apply to reading. */
  readonly policies: ReadonlyArray<{ readonly roles: string; readonly condition: string | null }>
  readonly watches: readonly Watch[]
}

export interface Routine {
  readonly label: string
  /** Null for one that comes with Postgres. */
  readonly definitions: readonly string[] | null
  readonly volatility: "i" | "s" | "v"
  readonly language: string
  /** The body of an SQL function, or the whole `create function` of a bound or PL/pgSQL one. Else null. */
  readonly source: string | null
  /** Whether Postgres resolved the body's names when the function was made. They then have their schemas in `source`. */
  readonly isBound: boolean
  readonly defaults: string | null
  readonly searchPath: readonly string[] | null
  /** The owner, if it runs as its owner. */
  readonly definer: string | null
}

/**
 * A name as a query uses it. The arguments' types are not known, so a name stands for every function that it could
 * mean. A `field` is the `f` of `row.f`, which may be a call of `f(row)`. The cast named "" is any implicit one.
 */
export interface Name {
  readonly kind: "relation" | "function" | "field" | "operator" | "cast"
  readonly name: string
  readonly schemas: readonly string[]
}

const keyOf = ({ kind, name, schemas }: Name): string => JSON.stringify([kind, name, schemas])

/** The answers so far. A name that has none yet finds nothing and is noted, so that a walk can go on and be repeated. */
export class Catalog {
  private readonly answers = new Map<string, unknown[]>()
  private readonly wanted = new Map<string, Name>()

  private find(name: Name): unknown[] {
    const key = keyOf(name)
    const found = this.answers.get(key)
    if (!found) this.wanted.set(key, name)
    return found ?? []
  }

  /** In the order of `schemas`. */
  relations(name: string, schemas: readonly string[]): Relation[] {
    return this.find({ kind: "relation", name, schemas }) as Relation[]
  }

  routines(name: Name): Routine[] {
    return this.find(name) as Routine[]
  }

  /** Asks about the names that were noted. False if there were none. */
  async learn(describe: (names: readonly Name[]) => Promise<unknown[][]>): Promise<boolean> {
    const names = [...this.wanted.values()]
    if (names.length === 0) return false
    this.wanted.clear()
    const answers = await describe(names)
    names.forEach((name, index) => this.answers.set(keyOf(name), answers[index] ?? []))
    return true
  }
}
