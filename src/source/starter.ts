// The code that started a task. A step is often defined by a helper in another file, after an `await` or from a queue.
// The file that wrote the step's function is then no longer on the stack, but the task's body still leads to it.
import { functionText } from "../values/function-text.ts"
import { callsBelow, definersOf, pathOf } from "./callers.ts"
import { holdsFunction } from "./files.ts"

/** Such a body is not handed its task, so it cannot define a step. */
const TAKES_NO_TASK = /^(async\s*)?\(\)\s*=>/

export class Starter {
  readonly #text: string | undefined
  readonly #calls: readonly NodeJS.CallSite[]

  /** It reads the stack, so make it in the function that the user called. A body that is an Effect has no text to give. */
  constructor(body?: Function) {
    this.#text = body && functionText(body)
    this.#calls = TAKES_NO_TASK.test(this.#text ?? "") ? [] : callsBelow(Starter as never)
  }

  /** The scripts that define a step of this task. Unless one of them holds the body, those that started the task count too. */
  widen(definers: readonly string[]): readonly string[] {
    const text = this.#text
    if (text && definers.some((script) => holdsFunction(pathOf(script), text))) return definers
    return [...new Set([...definers, ...definersOf(this.#calls)])]
  }
}
