// The proxy against the reference servers: `npm ci --prefix test/mcp-servers && npx vitest run -c` this file.
import base from "../../vitest.config.ts"

export default { ...base, test: { ...base.test, include: ["test/mcp-servers/*.check.ts"], testTimeout: 180_000 } }
