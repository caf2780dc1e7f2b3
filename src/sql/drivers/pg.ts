// Tracking for the package `pg`. Every query ends up on a client, so a pool only has to hand out tracked clients.

import { ambient, withoutAnswer } from "../../engine/index.ts"
import { type Answer, Connection, type Finish, handed, type Request, scopeFor } from "../connection.ts"
import { DATABASE, type TrackedDatabase } from "../database.ts"
import { parserLoading } from "../parser.ts"
import { inCallersContext } from "./callbacks.ts"
import { overlay } from "./overlay.ts"
import { adopt, failUnsent, finishAtEnd, handEach } from "./pg-cursors.ts"

type Callback = (error: unknown, ...results: unknown[]) => void

export interface Client {
  query(...args: unknown[]): unknown
  once?(event: "end", listener: () => void): unknown
}

export interface Pool extends Client {
  connect(callback?: Callback): Promise<Client>
}

/** A query's text and values, as an object. A cursor or a stream also has `submit`, and reports to its own listeners. */
interface Config {
  text?: string | undefined
  name?: string | undefined
  readonly values?: unknown
  readonly callback?: Callback
  readonly submit?: unknown
  readonly cursor?: Config
}

/** The field by which a tracked client gives its connection to drizzle's wrapper. */
export const CONNECTION = Symbol("connection")

const answerOf = (result: unknown): Answer => ({
  commands: [result].flat().map((each) => (each as { command?: unknown } | undefined)?.command),
})

/** Calls back outside the promise, so that what the callback throws is not swallowed. */
const after =
  (finish: Finish, callback: Callback): Callback =>
  (error, result) =>
    void finish(error ? { error } : answerOf(result)).then(() => process.nextTick(callback, error, result))

async function finished(running: unknown, finish: Finish): Promise<unknown> {
  const result = await Promise.resolve(running).catch((error: unknown) =>
    finish({ error }).then(() => Promise.reject(error)),
  )
  await finish(answerOf(result))
  return result
}

/** A query may be sent later, and its caller may reuse the object and the array meanwhile. The copy keeps its class. */
function copyOf(config: Config, text: string | undefined, values: unknown): Config {
  const copy = { ...config, name: config.name, text, values: Array.isArray(values) ? [...values] : values }
  return Object.setPrototypeOf(copy, Object.getPrototypeOf(config))
}

function labelled(config: Config, label: string | undefined): Config {
  return label && config.text ? Object.assign(config, { text: config.text + label, name: undefined }) : config
}

export function trackClient(client: Client, database: TrackedDatabase): Client {
  const connection = new Connection(database, async (text) => {
    const types = { getTypeParser: () => String }
    const { rows } = (await client.query({ text, rowMode: "array", types })) as { rows: string[][] }
    return rows[0]?.[0]
  })
  client.once?.("end", () => void connection.closed())

  /** A prepared statement may be run again by its name alone. */
  const prepared = new Map<string | undefined, string>()

  function query(...args: unknown[]): unknown {
    const asked = (typeof args[0] === "string" ? { text: args[0] } : args[0]) as Config | null | undefined
    if (!asked) return client.query(...args)
    const inner = asked.cursor ?? asked
    const text = inner.text ?? prepared.get(inner.name)
    if (inner.name && text && !prepared.has(inner.name)) prepared.set(inner.name, text)
    const values = args[1] && typeof args[1] !== "function" ? args[1] : inner.values
    const config = asked.submit ? inner : copyOf(asked, text, values)
    const parameters = Array.isArray(config.values) ? config.values : []
    const queries = [{ text: text ?? "a query without text", parameters, areParametersPlain: true }]
    const [frame, scope] = [ambient.getStore(), scopeFor(text ?? "")]

    const given = (args.findLast((arg) => typeof arg === "function") ?? config.callback) as Callback | undefined
    if (asked.submit) {
      const send: Request["send"] = (finish, label, hand) => {
        labelled(config, label)
        handEach(asked, hand)
        if (finish) finishAtEnd(asked, finish)
        client.query(...args)
      }
      adopt(asked, config, connection)
      connection.request({ queries, frame, scope, send, refuse: (error) => failUnsent(asked, client, error, given) })
      return asked
    }
    if (given) {
      const callback = inCallersContext(given)
      const send: Request["send"] = (finish, label, hand) => {
        const next: Callback = (error, result) => hand(() => callback(error, result))
        client.query(labelled(config, label), config.values, finish ? after(finish, next) : next)
      }
      return connection.request({ queries, frame, scope, send, refuse: callback })
    }
    return new Promise((resolve, refuse) => {
      const send: Request["send"] = (finish, label, hand) => {
        const running = client.query(labelled(config, label), config.values)
        resolve(handed(finish ? finished(running, finish) : Promise.resolve(running), hand))
      }
      connection.request({ queries, frame, scope, send, refuse })
    })
  }
  return overlay(client, { query, [CONNECTION]: connection, [DATABASE]: database })
}

export function trackPool(pool: Pool, database: TrackedDatabase): Pool {
  const clients = new WeakMap<Client, Client>()
  const tracked = (client: Client): Client => {
    const known = clients.get(client) ?? trackClient(client, database)
    clients.set(client, known)
    return known
  }
  // A client that is released goes to the next caller, who gets nothing of the answer that came before.
  const lend = (callback: Callback) => {
    const bound = inCallersContext(callback)
    return pool.connect((error, client, release) =>
      withoutAnswer(() => bound(error, client && tracked(client as Client), release)),
    )
  }
  const connect = (callback?: Callback) => {
    if (callback) return lend(callback)
    const lent = new Promise(
      (resolve, reject) => void lend((error, client) => (error ? reject(error) : resolve(client))),
    )
    // If the parser fails to load, each query says so.
    return Promise.all([lent, parserLoading()?.catch(() => {})]).then(([client]) => client)
  }
  // The pool's own `query` gets its client from `this.connect`.
  return overlay(pool, { connect, [DATABASE]: database })
}
