import { availableParallelism } from "node:os"
import { fileURLToPath } from "node:url"
import { defineConfig } from "vitest/config"
import { workerFlags } from "./test/support/node.ts"

const src = fileURLToPath(new URL("./src", import.meta.url))

export default defineConfig({
  plugins: [
    {
      name: "sql-as-text",
      transform: (text, id) => (id.endsWith(".sql") ? `export default ${JSON.stringify(text)}` : null),
    },
  ],
  // Tests import the source. The processes that they start import the build.
  resolve: { alias: [{ find: /^reprise(\/\w+)?$/, replacement: `${src}$1/index.ts` }] },
  test: {
    include: ["test/**/*.test.ts"],
    exclude: ["**/node_modules/**"],
    tags: [{ name: "slow", description: "Run by `npm run test:slow`, and left out of `npm test`." }],
    globalSetup: "test/support/setup.ts",
    // A worker imports the source once, and runs many files. So a test must put back any global that it changes.
    isolate: false,
    experimental: { fsModuleCache: true },
    setupFiles: "test/support/forget.ts",
    execArgv: workerFlags,
    // Many tests wait for a process or a lease, so even two cores have room for four files at once.
    maxWorkers: Math.max(4, availableParallelism() - 1),
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
})
