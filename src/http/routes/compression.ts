// Compression for other languages. It uses the server's scorer, so no request can make it call an address.
import * as Effect from "effect/Effect"
import * as S from "effect/Schema"
import { httpLimits } from "../limits.ts"
import { Count, field, maybe } from "../protocol.ts"
import { type Route, route } from "../route.ts"

export const compression: Route = route("POST", "/v1/compress", {
  name: "compress",
  summary: "Say a text in fewer tokens",
  input: S.Struct({
    text: S.String,
    qualityCheck: maybe(S.Boolean, "Score the result with the scorer that the server was started with."),
  }),
  output: S.Struct({
    text: S.String,
    format: S.Literals(["json", "text"]),
    compressionRatio: S.Finite,
    originalTokens: Count,
    compressedTokens: Count,
    factsKept: S.Finite,
    faithfulness: field(S.NullOr(S.Finite), "1 is faithful and 0 is made up. Null if it was not scored."),
    dropped: S.Array(S.Unknown),
    legend: S.Record(S.String, S.String),
  }),
  isHarmless: true,
  maxBytes: httpLimits.compressBytes,
  handle: ({ text, qualityCheck }, { scorer }) =>
    Effect.promise(async () => (await import("../../compress/index.ts")).compressText(text, { qualityCheck, scorer })),
})
