// Tracked clients under other libraries and behind PgBouncer. .ci/steps/33-tracked-sql.sh installs those, and runs this.
import base from "../../vitest.config.ts"

export default { ...base, test: { ...base.test, include: ["test/orms/*.check.ts"] } }
