// What every agent loop must do, whichever framework runs it.
import assert from "node:assert/strict"
import { report } from "./support.mjs"

/** `run` returns the agent's answer, and `asked` how often the model was called since the last time. */
export async function checkLoop({ engine, shop, run, asked }) {
  const expect = async (modelCalls, tools) => {
    assert.equal(await engine.withTask("report", run), report(shop))
    assert.deepEqual([asked(), shop.take()], [modelCalls, tools])
  }
  shop.finishInOrder("stock", "orders")
  await expect(3, ["orders", "price", "stock"])
  await expect(0, [])

  // The same results again, finishing in the other order.
  shop.finishInOrder("orders", "stock")
  await engine.invalidate(["orders", "stock"])
  await expect(0, ["orders", "stock"])

  shop.data.price = { cents: 950 }
  await engine.invalidate("price/7")
  await expect(1, ["price"])

  // The second turn now has new call ids, and its tool is still replayed.
  shop.data.stock = { left: 4 }
  await engine.invalidate("stock/7")
  await expect(2, ["stock"])
  await expect(0, [])
}
