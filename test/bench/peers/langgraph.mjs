// An entrypoint of ten tasks under the Postgres checkpointer. A thread that has finished is answered from its state.
import { entrypoint, task } from "@langchain/langgraph"
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres"
import { tenSteps } from "../contenders/steps.mjs"

export async function open({ postgres }, work) {
  const checkpointer = PostgresSaver.fromConnString(postgres)
  await checkpointer.setup()
  const read = task("read", (n) => work(n))
  const job = entrypoint({ name: "job", checkpointer }, () => tenSteps(read))
  return {
    async task(key) {
      const config = { configurable: { thread_id: key } }
      const { values } = await job.getState(config)
      return Array.isArray(values) ? values : job.invoke(key, config)
    },
  }
}
