// Tests that need a real model: `test/models/install.sh && npx vitest run -c test/models/vitest.config.ts [folder]`.
import { defineConfig } from "vitest/config"

export default defineConfig({
  test: {
    include: ["test/**/*.model.ts"],
    exclude: ["**/node_modules/**"],
    testTimeout: 240_000,
    hookTimeout: 240_000,
  },
})
