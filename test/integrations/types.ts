// Compiled, never run: wrapped tools and models keep their types, and a policy is checked against its tools.
import { tool as langChainTool } from "@langchain/core/tools"
import { ChatOpenAI } from "@langchain/openai"
import { Agent as MastraAgent } from "@mastra/core/agent"
import { createTool } from "@mastra/core/tools"
import { Agent, tool as openAiTool, webSearchTool } from "@openai/agents"
import * as ai7 from "ai"
import { MockLanguageModelV4 } from "ai/test"
import * as ai6 from "ai6"
import { MockLanguageModelV3 } from "ai6/test"
import { Effect, Schema } from "effect"
import { LanguageModel, Tool, Toolkit } from "effect/ai"
import { createAgent } from "langchain"
import { modelSteps, modelStepsLayer, wrapChatModel, wrapTools } from "reprise/agents"
import { z } from "zod"

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false
declare function same<A, B>(a: A, b: B): Same<A, B>
declare function typed<Expected>(): <Actual>(
  value: Actual & (Same<Actual, Expected> extends true ? unknown : never),
) => string[]

const schema = z.object({ id: z.string() })
const execute = async ({ id }: { id: string }) => ({ left: id.length })
const input = typed<{ id: string }>()
const options = { partition: "ann" }

const seven = {
  stock: ai7.tool({ inputSchema: schema, execute }),
  ask: ai7.tool({ inputSchema: schema, outputSchema: schema }),
}
const tools7 = wrapTools(
  seven,
  { stock: { kind: "read", reads: (given) => input(given), cacheIf: (result) => result.left > 0 } },
  options,
)
same(tools7, seven) satisfies true
const model7 = ai7.wrapLanguageModel({ model: new MockLanguageModelV4(), middleware: modelSteps() })
void ai7.generateText({ model: model7, tools: tools7, prompt: "" })
// @ts-expect-error: no such tool
wrapTools(seven, { stok: { kind: "read" } }, options)
// @ts-expect-error: a write needs `once`
wrapTools(seven, { stock: { kind: "write" } }, options)
// @ts-expect-error: no such field in the result
wrapTools(seven, { stock: { kind: "read", cacheIf: (result) => result.right } }, options)

const six = { stock: ai6.tool({ inputSchema: schema, execute }) }
const tools6 = wrapTools(six, { stock: { kind: "write", once: (given) => input(given) } }, options)
same(tools6, six) satisfies true
const model6 = ai6.wrapLanguageModel({ model: new MockLanguageModelV3(), middleware: modelSteps() })
void ai6.generateText({ model: model6, tools: tools6, prompt: "" })

const chain = [
  langChainTool(execute, { name: "stock", schema }),
  langChainTool(() => "", { name: "sum", schema: z.object({ n: z.number() }) }),
]
const chainTools = wrapTools(chain, { stock: { kind: "read", reads: (given) => input(given) } }, options)
same(chainTools, chain) satisfies true
const chat = wrapChatModel(new ChatOpenAI())
same(chat, new ChatOpenAI()) satisfies true
createAgent({ model: chat, tools: chainTools })
// @ts-expect-error: no such tool
wrapTools(chain, { stok: { kind: "read" } }, options)

const openAi = [openAiTool({ name: "stock", description: "", parameters: schema, execute }), webSearchTool()]
const openAiTools = wrapTools(
  openAi,
  { stock: { kind: "read", reads: ({ id }) => [id] } },
  { partition: ({ context }) => context.user },
)
same(openAiTools, openAi) satisfies true
export const agent = new Agent({ name: "Shop", tools: openAiTools })

const mastra = { stock: createTool({ id: "get-stock", description: "", inputSchema: schema, execute }) }
const mastraTools = wrapTools(mastra, { stock: { kind: "read", reads: (given) => input(given) } }, options)
wrapTools(mastra, { "get-stock": { kind: "read" } }, options)
same(mastraTools, mastra) satisfies true
export const mastraAgent = new MastraAgent({
  id: "shop",
  name: "Shop",
  instructions: "",
  model: model7,
  tools: mastraTools,
})

const toolkit = Toolkit.make(
  Tool.make("stock", { parameters: Schema.Struct({ id: Schema.String }), success: Schema.Number }),
)
const effectTools = wrapTools(toolkit, { stock: { kind: "read", reads: ({ id }) => typed<string>()(id) } }, options)
same(effectTools, toolkit) satisfies true
// @ts-expect-error: no such tool
wrapTools(toolkit, { stok: { kind: "read" } }, options)
export const answer = LanguageModel.generateText({ prompt: "", toolkit: effectTools }).pipe(
  Effect.provide(modelStepsLayer()),
)
