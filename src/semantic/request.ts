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
  [phrase("wanna"), "want to"],
  [
    phrase(
      "(?:am i|(?:will|would|might) i be) (?:able|allowed) to",
      "(?:is it|would it be|(?:if|whether) it is) possible (?:for me )?to",
      "is there (?:a|any) way (?:(?:for me )?to|(?:that )?i (?:can|could))",
      "(?:is there an|do i have the) option to",
      "(?<=(?:know|tell me|wondering) )(?:if|whether) i (?:can|could|am able to)",
    ),
    "can I",
  ],
  [phrase("am i supposed to"), "should I"],
  [phrase("i am supposed to"), "I should"],
  [phrase("(?:is it|would it be) possible for ((?:\\w+ ){1,3}?)to"), "can $1"],
  // A condition means the same before its question and after it.
  [/^if ([^,.?!]+), ([^,.?!]+)(?=[.?!]*$)/i, "$2 if $1"],
  [phrase("in order to"), "to"],
  [phrase("thank you"), "thanks"],
  [phrase("(?:have|has) to"), "need to"],
  [phrase("i (?:really|just) (want|need)"), "I $1"],
  [phrase("i would (?:really |just )?(?:like|love)", "i am (?:trying|looking|hoping)(?= to )"), "I want"],
  // To want a thing is to want to get it, and "a card, how do I get one" counts nothing.
  [phrase("(?<=^|[.?!,] )i (?:want|need)(?= (?:an?|the|some) )"), "I want to get"],
  [phrase("(?=one[.?!]?$)(?<=\\ban? .*[.?!,] .*\\bget )one"), "it"],
  [phrase("(?:find|figure) out(?= (?:how|wh\\w+|if) )"), "know"],
  [phrase("(what|which) (?:kind|sort|type)s? of"), "$1 kind of"],
  [phrase("at all(?=[.?!,]|$)"), ""],
]

/** Ways to open a sentence that add nothing to it. */
const courtesy = new RegExp(
  `(?<=^|[.?!,] )(?:(?:${[
    "hi|hello|hey|please|kindly",
    "(?:can|could|would|will) (?:you|someone)|i (?:want|need) you to",
    "(?:tell|show|give) me(?: about)?|inform me (?:of|about)|let me know|help me|do you know|(?:can|could|may) i (?:know|ask)",
    "i (?:want|need|wish) to (?:know|find out|understand)(?: about)?|i (?:am|was) (?:wondering|curious)|i wonder",
    "(?:explain(?: to me)?|know(?: for me)?|understand|i need (?:help|advice|guidance)(?: on| with| understanding)?)(?= (?:how|wh))",
  ].join("|")}),? )+`,
  "gi",
)
/** "Tell me my balance" states nothing, though "my balance" opens like a statement. */
const request = /^(?:please,? )?(?:(?:can|could|would|will) you|(?:tell|show|give|let) me|i (?:want|need) to know)\b/i
const wish = /(?<=^|[.?!,] )i (?:want|need|wish) to\b/gi

/** Each phrase names an ask, and is no part of the subject. Earlier ones take their words from later ones. */
const questions: readonly [Ask, RegExp][] = [
  ["why", phrase("why", "how come", "(?:what (?:is|was|\\w+ be) (?:the|a)|(?:for )?what|is there (?:a|any)) reason")],
  ["when", phrase("when(?= (?:will|is|are|was|were|do|does|did|can|should) )", "how soon")],
  ["duration", phrase("how long")],
  ["amount", phrase("how (?:much|many)")],
  [
    "how",
    phrase("what (?:do|should|can|must) i (?:need to )?do(?= to )", "how(?: (?:do|can|would|should) i go about)?"),
  ],
  ["advice", phrase("what (?:do|should|can) i (?:need to )?do(?: if| when|(?=[.?!]|$))")],
  ["where", phrase("where")],
  ["who", phrase("who", "whom", "whose")],
]
/** These ask "how" only where nothing else is asked: "how many steps" is about steps. */
const recipe = phrase(
  "what steps (?:do|should|must) i (?:need to )?(?:take|follow|do)(?= to )",
  "(?:what (?:is|are) (?:the |some )?|what )?(?:(?<!\\d )steps|instructions|procedure|(?:process|ways?)(?= (?:to|for|of) ))",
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
  const requested = request.test(subject)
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
  // Left in, the "to" of "how to" would pass for a direction.
  if (asks.has("how")) subject = subject.replace(/^ *to /i, "")
  // "I want to move. What do I do?" asks how.
  if (subject.search(wish) >= 0 && asks.delete("advice")) asks.add("how")
  take("what", what)
  if (asks.size === 0) take("want", wish)
  if (asks.size === 0) {
    const opening = openings.find(([, pattern]) => pattern.test(subject))?.[0] ?? "want"
    asks.add(opening === "statement" && requested ? "want" : opening)
  }
  return { asks, subject: subject.replace(wish, "") }
}
