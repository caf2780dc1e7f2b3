// Finds the running program's project, which holds `.reprise/` when no store is named. The answer must not depend on the
// working directory. Otherwise a run from cron would not see the receipts of a run by hand, and would repeat its writes.
import { existsSync } from "node:fs"
import { createRequire } from "node:module"
import { dirname, isAbsolute, join, sep } from "node:path"
import * as Result from "effect/Result"

const NAME = ".reprise"

/** The nearest folder that holds one of these names, from `folder` upwards. */
export function nearest(folder: string, ...names: string[]): string | undefined {
  if (names.some((name) => existsSync(join(folder, name)))) return folder
  return dirname(folder) === folder ? undefined : nearest(dirname(folder), ...names)
}

const projectAround = (folder: string): string => nearest(folder, NAME, "package.json") ?? folder

/** The file that Node was started with, behind its links. There is none in the REPL or under `node -e`. */
function runningScript(): string | undefined {
  const path = process.argv[1]
  const isEvaluated = process.execArgv.some((flag) => /^(-e|-p|-pe|--eval|--print)(=|$)/.test(flag))
  if (!path || !isAbsolute(path) || isEvaluated) return undefined
  return Result.getOrUndefined(Result.try(() => createRequire(path).resolve(path)))
}

let chosenProgram: string | undefined

/** The `reprise` command calls this with the file of its job, which is then the program. */
export function useProgram(file: string): void {
  chosenProgram = file
}

export const programFile = (): string | undefined => chosenProgram ?? runningScript()

function projectOfScript(cwd: string): string {
  const script = runningScript()
  if (!script) return projectAround(cwd)
  const [owner = "", ...installed] = script.split(`${sep}node_modules${sep}`)
  if (installed.length === 0) return projectAround(dirname(script))
  // An installed program, such as `next`, belongs to the project that installed it. But a workspace shares it among several
  // projects, and a global or `npx` one has none. In those cases the working directory decides.
  const isProject = existsSync(join(owner, "package.json")) && !owner.includes(`${sep}_npx${sep}`)
  return isProject && !cwd.startsWith(owner + sep) ? owner : projectAround(cwd)
}

let chosenProject: string | undefined

/** The `reprise` command is itself the running script. It calls this to use the project of its job or its working directory. */
export function useProjectAround(folder: string): void {
  chosenProject = projectAround(folder)
}

export const projectFolder = (): string => chosenProject ?? projectOfScript(process.cwd())

export function unnamedFolder(): string {
  const here = join(process.cwd(), NAME)
  return !chosenProject && existsSync(here) ? here : join(projectFolder(), NAME)
}
