// Separates what a text asks (how, why, whether…) from its subject, so that "how do I reset my password" and
// "password reset steps" come out as one request, and "why was my password reset" as another.

export type Ask =
  | "how"
  | "why"
  | "when"
  | "duration"
  | "where"
  | "who"
  | "amount"
  /** What to do about it. */
  | "advice"
  | "what"
  | "can"
  | "whether"
  /** An order, a wish or bare keywords. */
  | "want"
  | "statement"

/** Whole words only: the "steps" of "/api/steps" belongs to an identifier. */
const phrase = (...forms: string[]) => new RegExp(`(?<!\\S)(?:${forms.join("|")})(?=[.,?!:;]*(?: |$))`, "gi")

const rewrites: readonly [RegExp, string][] = [
  [phrase("can'?t", "cannot", "(?:(?:am|is|are) )?(?:unable|not able) to"), "can not"],
  [phrase("won'?t"), "will not"],
  [phrase("(do|does|did|is|are|was|were|has|have|had|could|would|should|must|need)n'?t"), "$1 not"],
  [phrase("ain'?t", "shan't"), "not"],
  [phrase("(what|where|when|who|how|why|it|that|there|he|she)'s", "(what)s"), "$1$2 is"],
  [phrase("i'?m"), "I am"],
  [phrase("(\\w+)'re"), "$1 are"],
  [phrase("(\\w+)'ve"), "$1 have"],
  [phrase("(\\w+)'ll"), "$1 will"],
  [phrase("(\\w+)'d"), "$1 would"],
  [phrase("am i able to", "(?:(?:is it|would it be) possible|is there (?:a|any) way) (?:for me )?to"), "can I"],
  [phrase("in order to"), "to"],
  [phrase("thank you"), "thanks"],
  [phrase("(?:have|has) to"), "need to"],
]

/** Ways to open a sentence that add nothing to it. */
const courtesy = new RegExp(
  `(?<=^|[.?!,] )(?:(?:${[
    "hi|hello|hey|please|kindly",
    "(?:can|could|would|will) (?:you|someone)",
    "(?:tell|show|give) me(?: about)?|let me know|explain(?: to me)?(?= (?:how|wh))|help me|do you know",
    "i (?:want|need|would like) to (?:know|find out|understand)|i (?:am|was) wondering",
  ].join("|")}),? )+`,
  "gi",
)
const wish = /(?<=^|[.?!,] )i (?:want|need|would like|wish) to\b/gi

/** Each phrase names an ask, and is no part of the subject. Earlier ones take their words from later ones. */
const questions: readonly [Ask, RegExp][] = [
  ["why", phrase("why", "how come", "(?:what (?:is|was) the|(?:for )?what|is there a) reason")],
  ["when", phrase("when(?= (?:will|is|are|was|were|do|does|did|can|should) )", "how soon")],
  ["duration", phrase("how long")],
  ["amount", phrase("how (?:much|many)")],
  ["how", phrase("what (?:do|should|can) i (?:need to )?do(?= to )", "how(?: (?:do|can) i go about)?")],
  ["advice", phrase("what (?:do|should|can) i (?:need to )?do(?: if| when|(?=[.?!]|$))")],
  ["where", phrase("where")],
  ["who", phrase("who", "whom", "whose")],
]
/** These ask "how" only where nothing else is asked: "how many steps" is about steps. */
const recipe = phrase(
  "(?:what (?:is|are) the |what )?(?:(?<!\\d )steps|instructions|procedure|(?:process|ways?)(?= (?:to|for|of) ))",
)
const what = phrase("what", "which", "explain", "describe")

const openings: readonly [Ask, RegExp][] = [
  ["can", /(?:^|[.?!,] )(?:can|could|may) (?:i|we)\b/i],
  [
    "whether",
    /(?:^|[.?!,] )(?:is|are|am|was|were|do|does|did|has|have|will|would|should|must|can|could|if|whether)\b/i,
  ],
  ["statement", /^(?:i|we|my|our|it|there)\b|\b(?:is|are|was|were|has|have|not)\b/i],
]

/** Takes a text with plain quotes and single spaces. */
export function parseRequest(text: string): { asks: ReadonlySet<Ask>; subject: string } {
  let subject = text
  for (const [pattern, plain] of rewrites) subject = subject.replace(pattern, plain)
  subject = subject.replace(courtesy, "")
  const asks = new Set<Ask>()
  const take = (ask: Ask, pattern: RegExp) => {
    subject = subject.replace(pattern, (found) => {
      if (found === "WHO") return found
      asks.add(ask)
      return ""
    })
  }
  for (const [ask, pattern] of questions) take(ask, pattern)
  if (asks.size === 0) take("how", recipe)
  take("what", what)
  if (asks.size === 0) take("want", wish)
  if (asks.size === 0) asks.add(openings.find(([, pattern]) => pattern.test(subject))?.[0] ?? "want")
  return { asks, subject: subject.replace(wish, "") }
}
