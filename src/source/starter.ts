// The code that started a task. A step is often defined by a helper in another file, after an `await` or from a queue.
// The file that wrote the step's function is then no longer on the stack, but the files that started the task import it.
import { functionText } from "../values/function-text.ts"
import { callsBelow, definersOf } from "./callers.ts"
import { type Code, holdsFunction } from "./code.ts"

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

  /** Whether the code on a step's stack holds both the task's body and the step's function, so that no file is missing. */
  isCoveredBy(code: Code, stepText: string): boolean {
    return this.#text !== undefined && holdsFunction(code, this.#text) && holdsFunction(code, stepText)
  }

  get scripts(): readonly string[] {
    return definersOf(this.#calls)
  }
}
