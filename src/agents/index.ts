// `reprise/agents`: the tools and models of agent frameworks as steps. Frameworks are known by their shapes alone.
export { modelStepsLayer } from "./effect/layer.ts"
export { type ModelMiddleware, modelSteps } from "./models/ai-sdk.ts"
export { wrapChatModel } from "./models/langchain.ts"
export type { ModelOptions } from "./models/step.ts"
export { wrapMcpServer } from "./tools/openai-mcp.ts"
export type { Policy, ToolPolicy, WrapOptions } from "./tools/policy.ts"
export { wrapTools } from "./tools/wrap.ts"
