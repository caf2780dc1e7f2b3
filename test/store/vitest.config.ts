// Tests that need PgBouncer, strace or clusters of their own. .ci/steps/30-fleet.sh runs them.
import base from "../../vitest.config.ts"

export default { ...base, test: { ...base.test, include: ["test/store/*.deploy.ts"], testTimeout: 240_000 } }
