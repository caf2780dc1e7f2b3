// The user's function inside a framework's own. LangChain, OpenAI Agents and Mastra keep it only in a closure, which
// nothing but V8's inspector can read. The session stays inside this process: it opens no port and starts no debugger.
import { randomUUID } from "node:crypto"
import type { Runtime, Session } from "node:inspector"
import { createRequire } from "node:module"
import * as Result from "effect/Result"

const HANDOVER = "reprise/enclosed"
/** Stands for a function that cannot be read, so that its results never outlive the code that made them. */
const THIS_PROCESS = randomUUID()

/** A session on its own thread answers before `post` returns. */
function ask<Reply = Runtime.EvaluateReturnType>(session: Session, method: string, params: object): Reply {
  let answer: object | undefined
  session.post(`Runtime.${method}`, params, (_error, reply) => (answer = reply))
  if (!answer || "exceptionDetails" in answer) throw new Error(`${method} failed.`)
  return answer as Reply
}

/** By value and not by name, which a minifier changes. OpenAI Agents keeps the options that hold `execute`. */
const SOURCES = `(...values) => values
  .map((value) => (typeof value === "function" ? value : value.execute))
  .filter((value) => typeof value === "function")
  .join("\\n")`

function sourceAround(session: Session): string {
  const open = (object: Runtime.RemoteObject | undefined) =>
    ask<Runtime.GetPropertiesReturnType>(session, "getProperties", { objectId: object?.objectId, ownProperties: true })

  const { result: wrapper } = ask(session, "evaluate", { expression: `globalThis[Symbol.for("${HANDOVER}")]` })
  const scopes = open(wrapper).internalProperties?.find(({ name }) => name === "[[Scopes]]")
  const innermost = open(scopes?.value).result[0]?.value
  // A function at the top of a module wraps nothing.
  if (/^(Module|Script|Global)/.test(innermost?.description ?? "")) return ""
  const values = open(innermost).result.flatMap(({ value }) => (value?.objectId ? [{ objectId: value.objectId }] : []))
  const call = { objectId: wrapper.objectId, functionDeclaration: SOURCES, arguments: values }
  return String(ask(session, "callFunctionOn", call).result.value)
}

function read(wrapper: unknown): string {
  // Loaded here, since the import itself fails in a runtime without an inspector.
  const inspector = createRequire(process.execPath)("node:inspector") as { Session: typeof Session }
  const session = new inspector.Session()
  session.connect()
  try {
    Reflect.set(globalThis, Symbol.for(HANDOVER), wrapper)
    return sourceAround(session)
  } finally {
    Reflect.deleteProperty(globalThis, Symbol.for(HANDOVER))
    session.disconnect()
  }
}

const sources = new WeakMap<object, string>()

/** The source of the functions that `wrapper` closes over, or failing that a text that no other process has. */
export function enclosedSource(wrapper: object): string {
  const source =
    sources.get(wrapper) ??
    Result.getOrElse(
      Result.try(() => read(wrapper)),
      () => THIS_PROCESS,
    )
  sources.set(wrapper, source)
  return source
}
