// Walks a query, and the views, policies and functions behind it, to find every table that can affect its answer.
// Whatever the walk cannot follow becomes a doubt.
import type {
  A_Const,
  A_Expr,
  FuncCall,
  Node,
  ParamRef,
  RangeVar,
  SelectStmt,
  SubLink,
  TypeName,
  WithClause,
} from "libpg-query"
import { messageOf } from "../../values/thrown.ts"
import { namesOf, nodeOf, parse, queriesOfPlpgsql, walk } from "../parser.ts"
import { catalogTypes, isRepeatable, mayNameTheClock } from "./built-ins.ts"
import type { Catalog, Name, Relation, Routine } from "./catalog.ts"
import { allOf, type Facts, factsOf } from "./equalities.ts"
import { type Given, type Item, join, leaf, NO_OUTER, type Outer, resolverOf } from "./from.ts"
import { outputsOf, pushedDown } from "./outputs.ts"

/** The role and the schemas by which a connection resolves names. */
export interface Session {
  readonly role: string
  readonly schemas: readonly string[]
}

export interface TableRead {
  readonly table: Relation
  readonly given: Given
  readonly reading: Reading
}

interface Scope {
  /** The search path at this point of the query's execution. */
  readonly schemas: readonly string[]
  /** False where some of `schemas` may be skipped, so that a name may mean a table in any of them. */
  readonly isPathExact: boolean
  /** Whether Postgres printed this SQL from a parsed definition. Every name that is not built in then has its schema. */
  readonly isPrinted: boolean
  /** In a function's body a name may be a variable, and `$1` is not the query's, so no equality is used. */
  readonly isInFunction: boolean
  readonly ctes: ReadonlySet<string>
  readonly outer: Outer
  /** For the reason that a step is given, such as "the view public.sales". Empty in the query itself. */
  readonly place: string
}

const NOTHING: Given = new Map()
/** The most views and tables to go through for one query. Views over views can multiply them. */
const MAX_VISITS = 5000

const OWN_NAMES = { ctes: new Set<string>(), outer: NO_OUTER }

const printed = (around: Scope, place: string): Scope => ({ ...around, ...OWN_NAMES, isPrinted: true, place })

const schemasOf = (scope: Scope): readonly string[] => (scope.isPrinted ? ["pg_catalog"] : scope.schemas)

/** The operators that Postgres looks up by name for syntax that does not spell them. */
const IMPLIED_OPERATORS = ["=", "<", "<=", ">", ">="]

export class Reading {
  readonly tables: TableRead[] = []
  readonly unwatched: readonly Relation[]
  readonly definitions = new Set<string>()
  /** Each ends a sentence that begins "It". */
  readonly doubts = new Set<string>()
  /** It runs code that is not followed, and which may set the role or the search path. */
  mayChangeSession = false
  /** It has a statement that writes, or runs something that could. */
  mayWrite = false
  /** How often the query uses each parameter. */
  private readonly uses = new Map<number | undefined, number>()
  private readonly catalog: Catalog
  private readonly session: Session
  private readonly followed = new Set<string>()
  private visits = 0

  constructor(text: string, session: Session, catalog: Catalog) {
    this.catalog = catalog
    this.session = session
    const { schemas } = session
    this.text(text, {
      ...OWN_NAMES,
      schemas,
      isPathExact: true,
      isPrinted: false,
      isInFunction: false,
      place: "",
    })
    this.unwatched = this.tables.map(({ table }) => table).filter(({ watches }) => watches.length === 0)
  }

  /** Another use of a parameter may give it a type, such as uuid, whose cast to text spells the value anew. */
  isUsedOnce(parameter: number): boolean {
    return this.uses.get(parameter) === 1
  }

  /** For what cannot be followed, and may do anything. */
  private doubt(what: string, scope: Scope, fix = ""): void {
    this.mayWrite = true
    this.varies(what, scope, fix)
  }

  /** For what cannot be followed, but is known to write nothing. */
  private varies(what: string, scope: Scope, fix = ""): void {
    this.doubts.add((scope.place ? `${what} in ${scope.place}` : what.replace(/,$/, "")) + fix)
  }

  /** True the first time that it is asked about this table or function under this search path. */
  private isNew(label: string, { schemas, isPathExact }: Scope): boolean {
    return this.followed.size < this.followed.add(JSON.stringify([label, schemas, isPathExact])).size
  }

  /** The parser may be older than the server, and a query may be nested more deeply than the stack allows. */
  private parsing(scope: Scope, work: () => void): void {
    try {
      work()
    } catch (error) {
      this.doubt(`has SQL that could not be analysed (${messageOf(error)})`, scope)
    }
  }

  private text(text: string, scope: Scope, given = NOTHING): void {
    this.parsing(scope, () => parse(text).forEach((statement) => this.statement(statement, scope, given)))
    this.call({ kind: "cast", name: "", schemas: [] }, scope)
    for (const name of IMPLIED_OPERATORS) this.named("operator", [name], scope)
  }

  private statement(node: Node | undefined, scope: Scope, given = NOTHING): void {
    const select = nodeOf("SelectStmt", node)
    if (select) this.select(select, scope, given)
    else if (!nodeOf("TransactionStmt", node) && nodeOf("VariableSetStmt", node)?.name !== "TRANSACTION")
      this.doubt("runs a statement other than a select", scope)
  }

  private withCtes(clause: WithClause | undefined, scope: Scope): Scope {
    const all = (clause?.ctes ?? []).flatMap((node) => nodeOf("CommonTableExpr", node) ?? [])
    const seeing = (count: number): Scope => ({
      ...scope,
      ctes: new Set([...scope.ctes, ...all.slice(0, count).map(({ ctename = "" }) => ctename)]),
    })
    all.forEach(({ ctequery, cycle_clause }, index) => {
      this.statement(ctequery, { ...seeing(clause?.recursive ? all.length : index), outer: NO_OUTER })
      this.expression(cycle_clause, scope)
    })
    return clause ? seeing(all.length) : scope
  }

  private select(select: SelectStmt, around: Scope, given: Given): void {
    const { withClause, fromClause = [], larg, rarg, intoClause, lockingClause, ...expressions } = select
    const scope = this.withCtes(withClause, around)
    if (intoClause) this.doubt("makes a table", scope)
    if (lockingClause) this.varies("locks rows", scope)
    for (const side of [larg, rarg]) if (side) this.select(side, scope, NOTHING)

    const items: Item[] = []
    for (const node of fromClause) items.push(this.item(node, scope, [...items]))
    const resolve = resolverOf(items, scope.outer)
    const facts = allOf(
      { known: scope.outer.known, links: [] },
      factsOf(select.whereClause, resolve),
      pushedDown(select, given, resolve),
    )
    for (const item of items) item.read(facts)
    // An aggregate gives a row even if none passes, so what `where` says of an outer query's column may be false here.
    const own = new Set(items.flatMap(({ tables }) => tables.flatMap(({ columns }) => columns)))
    const known = new Map([...scope.outer.known, ...[...facts.known].filter(([column]) => own.has(column))])
    this.expression(expressions, { ...scope, outer: { resolve, known } })
  }

  /** `before` are the items to its left, which a lateral subquery may name. */
  private item(node: Node | undefined, scope: Scope, before: readonly Item[]): Item {
    const relation = nodeOf("RangeVar", node)
    if (relation) return this.relation(relation, scope)

    const joined = nodeOf("JoinExpr", node)
    if (joined) {
      const left = this.item(joined.larg, scope, before)
      const right = this.item(joined.rarg, scope, [...before, left])
      return join(joined, left, right, scope.outer, (on) => this.expression(on, { ...scope, outer: NO_OUTER }))
    }

    const { subquery, alias, lateral } = nodeOf("RangeSubselect", node) ?? {}
    const select = nodeOf("SelectStmt", subquery)
    if (select) {
      const resolve = resolverOf(lateral ? before : [], scope.outer)
      const read = (given: Given, { known }: Facts) =>
        this.select(select, { ...scope, outer: { resolve, known } }, given)
      return leaf({ name: null }, alias, outputsOf(select), read)
    }
    const name = nodeOf("RangeFunction", node)?.alias?.aliasname ?? null
    return leaf({ name }, undefined, [], () => this.expression(node, { ...scope, outer: NO_OUTER }))
  }

  private relation({ schemaname, relname = "", alias }: RangeVar, scope: Scope): Item {
    if (!schemaname && scope.ctes.has(relname)) return leaf({ name: relname }, alias, [], () => {})
    const found = this.catalog.relations(relname, schemaname ? [schemaname] : schemasOf(scope))
    const meant = scope.isPathExact ? found.slice(0, 1) : found
    if (meant.length === 0) this.doubt(`reads ${relname}, which is not in the store's database,`, scope)
    return leaf({ name: relname, schema: meant[0]?.schema }, alias, meant[0]?.columns ?? [], (given) => {
      for (const each of meant) this.read(each, scope.isInFunction ? NOTHING : given, scope)
    })
  }

  private read(relation: Relation, given: Given, scope: Scope): void {
    const { kind, label, query, policies } = relation
    if (++this.visits > MAX_VISITS)
      return this.doubt(`goes through more than ${MAX_VISITS} tables and views`, { ...scope, place: "" })
    for (const definition of relation.definitions) this.definitions.add(definition)
    if (relation.isTemporary) this.doubt(`reads the temporary table ${label}`, scope)
    else if (query !== null) this.text(query, printed(scope, `the view ${label}`), given)
    else if (kind === "table" || kind === "materialized view")
      this.tables.push({ table: relation, given, reading: this })
    else if (kind === "foreign table") this.doubt(`reads the ${kind} ${label}`, scope)
    else this.varies(`reads the ${kind} ${label}`, scope)

    if (policies.length === 0 || !this.isNew(label, scope)) return
    const inPolicy = printed(scope, `the row security of ${label}`)
    if (new Set(policies.map(({ roles }) => roles)).size > 1) this.varies("depends on the caller's role", inPolicy)
    for (const { condition } of policies) if (condition !== null) this.text(`select ${condition}`, inPolicy)
  }

  private expression(tree: unknown, scope: Scope): void {
    walk(tree, (field, value) => {
      switch (field) {
        case "SelectStmt":
          this.select(value as SelectStmt, scope, NOTHING)
          return false
        case "FuncCall":
          return this.functionCall(value as FuncCall, scope)
        case "A_Expr":
          return this.named("operator", namesOf((value as A_Expr).name), scope)
        case "SubLink":
          return this.named("operator", namesOf((value as SubLink).operName), scope)
        case "useOp":
          return this.named("operator", namesOf(value as Node[]), scope)
        case "fields":
        case "indirection":
          for (const name of namesOf(value as Node[]).slice(field === "fields" ? 1 : 0))
            this.named("field", [name], scope)
          return
        case "typeName":
          return this.cast(namesOf((value as TypeName).names).at(-1) ?? "", scope)
        case "A_Const": {
          const text = (value as A_Const).sval?.sval
          if (mayNameTheClock(text)) this.varies(`may read the clock through '${text}'`, scope)
          return false
        }
        case "SQLValueFunction": {
          const name = (value as { op: string }).op.replace("SVFOP_", "").toLowerCase()
          return this.varies(`uses ${name}`, scope, ". Pass the value as an argument")
        }
        case "ParamRef": {
          const { number } = value as ParamRef
          return void this.uses.set(number, (this.uses.get(number) ?? 0) + 1)
        }
        case "RangeTableSample":
          return this.varies("takes a random sample", scope)
        case "RangeVar":
          return this.relation(value as RangeVar, scope).read(allOf())
        default:
          if (field.endsWith("Stmt")) this.doubt("runs a statement other than a select", scope)
      }
    })
  }

  private cast(type: string, scope: Scope): void {
    if (catalogTypes.has(type)) this.varies(`reads the catalogue through ${type}`, scope)
    this.call({ kind: "cast", name: type, schemas: [] }, scope)
  }

  private functionCall({ funcname, args = [] }: FuncCall, scope: Scope): void {
    const names = namesOf(funcname)
    const name = names.at(-1) ?? ""
    const found = this.call(this.nameOf("function", names, scope), scope)
    const builtIn = found.filter(({ definitions }) => definitions === null)
    if (found.length === 0) this.doubt(`calls ${name}(), which is not in the store's database,`, scope)
    if (builtIn.length > 0 && !isRepeatable(name, args.length, builtIn))
      this.varies(`calls ${name}()`, scope, ". Pass the value as an argument")
    this.mayWrite ||= builtIn.some(({ volatility }) => volatility === "v")
  }

  private nameOf(kind: Name["kind"], names: readonly string[], scope: Scope): Name {
    return { kind, name: names.at(-1) ?? "", schemas: names.length > 1 ? names.slice(-2, -1) : schemasOf(scope) }
  }

  private named(kind: "operator" | "field", names: readonly string[], scope: Scope): void {
    if (names.length > 0) this.call(this.nameOf(kind, names, scope), scope)
  }

  private call(name: Name, scope: Scope): Routine[] {
    const found = this.catalog.routines(name)
    for (const routine of found) if (routine.definitions) this.routine(routine, scope)
    return found
  }

  private routine(routine: Routine, caller: Scope): void {
    const { label, definitions, volatility, language, source, defaults } = routine
    for (const definition of definitions ?? []) this.definitions.add(definition)
    const scope = this.scopeOf(routine, caller)
    if (!this.isNew(label, scope)) return
    this.mayChangeSession ||= volatility === "v"
    if (volatility === "v")
      this.doubt(`calls the volatile function ${label}`, caller, ". Declare it `stable` if it only reads")
    const bound = printed(scope, scope.place)
    if (defaults !== null) this.text(`select ${defaults}`, bound)

    if (source !== null) this.parsing(scope, () => this.body(routine, source, scope))
    // Compiled code cannot be read. It takes a superuser to install, so its word that it reads no table is taken.
    else if (volatility !== "i" || (language !== "c" && language !== "internal"))
      this.doubt(`calls ${label}, which is written in ${language},`, caller)
  }

  /** A body that is text finds its names when it runs: by its own search path if it has one, else by its caller's. */
  private scopeOf({ label, searchPath, definer }: Routine, caller: Scope): Scope {
    const owner = definer === null ? [] : [definer]
    const users = [this.session.role, ...owner]
    const schemas = searchPath?.flatMap((schema) => (schema === "$user" ? users : schema)) ?? [
      ...caller.schemas,
      ...owner,
    ]
    return {
      ...OWN_NAMES,
      schemas: [...new Set([...schemas, "pg_catalog"])],
      isPathExact: caller.isPathExact && searchPath === null && definer === null,
      isPrinted: false,
      isInFunction: true,
      place: `the function ${label}`,
    }
  }

  private body({ language, isBound }: Routine, source: string, scope: Scope): void {
    if (isBound) {
      const body = nodeOf("CreateFunctionStmt", parse(source)[0])?.sql_body
      return this.expression(nodeOf("ReturnStmt", body) ?? body, printed(scope, scope.place))
    }
    const queries = language === "sql" ? [source] : queriesOfPlpgsql(source)
    if (!queries) this.doubt("runs dynamic SQL or opens a cursor", scope)
    for (const query of queries ?? []) this.text(query, scope)
  }
}
