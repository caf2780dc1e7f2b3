import type { Engine, Observer } from "./model.ts"
import type { EngineOptions } from "./options.ts"

export const upkeep = (_engine: Engine, _options: EngineOptions): Observer => ({})
