// A workflow of ten steps. Running it again under its id is the replay.
import { DBOS } from "@dbos-inc/dbos-sdk"
import { tenSteps } from "../contenders/steps.mjs"

export async function open({ postgres }, work) {
  const job = DBOS.registerWorkflow(() => tenSteps((n) => DBOS.runStep(() => work(n), { name: "read" })), {
    name: "job",
  })
  DBOS.setConfig({
    name: "bench",
    systemDatabaseUrl: postgres,
    logLevel: "error",
    runAdminServer: false,
    enableOTLP: false,
  })
  await DBOS.launch()
  return { task: (key) => DBOS.withNextWorkflowID(key, job) }
}
