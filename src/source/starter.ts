// The code that started a task. A helper may wrap a step's function, so the file that wrote it may be off the step's stack.
// The program's script usually imports that file. If a framework has loaded it instead, only the task's callers lead to it.
import { functionText } from "../values/function-text.ts"
import { captureStack, placeOf } from "./callers.ts"

/** Such a body is not handed its task, so it cannot define a step. */
const TAKES_NO_TASK = /^(async\s*)?\(\)\s*=>/

export class Starter {
  readonly #stack: Error | undefined
  #scripts: readonly string[] | undefined

  /** It notes the stack, so make it in the function that the user called. A body that is an Effect has no text to give. */
  constructor(body?: Function) {
    this.#stack = body && TAKES_NO_TASK.test(functionText(body)) ? undefined : captureStack()
  }

  /** The stack is read only when the first step needs it. */
  get scripts(): readonly string[] {
    return (this.#scripts ??= this.#stack ? placeOf(this.#stack).scripts : [])
  }
}
