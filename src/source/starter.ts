// The code that started a task. A helper may wrap a step's function, so the file that wrote it may be off the step's stack.
// The program's script usually imports that file. If a framework has loaded it instead, only the task's callers lead to it.
import { functionText } from "../values/function-text.ts"
import { captureStack, type Place, placeOf } from "./callers.ts"
import { type Code, holdsFunction } from "./code.ts"

/** Such a body is not handed its task, so it cannot define a step. */
const TAKES_NO_TASK = /^(async\s*)?\(\)\s*=>/

export class Starter {
  readonly #text: string | undefined
  readonly #stack: Error | undefined
  #place: Place | undefined

  /** It notes the stack, so make it in the function that the user called. A body that is an Effect has no text to give. */
  constructor(body?: Function) {
    this.#text = body && functionText(body)
    this.#stack = TAKES_NO_TASK.test(this.#text ?? "") ? undefined : captureStack()
  }

  /** Whether one of these files holds the task's body. */
  isWrittenIn(code: Code): boolean {
    return this.#text !== undefined && holdsFunction(code, this.#text)
  }

  /** The stack is read only when a step needs it. */
  get place(): Place {
    return (this.#place ??= this.#stack ? placeOf(this.#stack) : { scripts: [], position: "", isWhole: false })
  }
}
