// The English word classes that compression and its checks share.

const set = (words: string): ReadonlySet<string> => new Set(words.split(" "))

const NEGATIONS = set("no not never none nor neither nobody nothing nowhere cannot without unless except")

const FUNCTION_WORDS = set(
  "a all also an and any are as at be because been but by can could did do does each for from had has have he her his " +
    "i if in into is it its may must of on or our she should so some than that the their them then there these they " +
    "this those to us was we were when which while who will with would you your " +
    "about above after against before below between during over since through under until within",
)

export const isNegation = (word: string): boolean => NEGATIONS.has(word.toLowerCase()) || /n['’]t$/i.test(word)

export const isFunctionWord = (word: string): boolean => FUNCTION_WORDS.has(word.toLowerCase())

/** Words and numbers, with the marks inside them: `don't`, `1,250.00`, `user_id`, `a@b.co`. Long runs come in parts. */
export const WORD = /[\p{L}\p{N}_](?:[\p{L}\p{N}\p{M}_]|[-.,:/@'’](?=[\p{L}\p{N}])){0,255}/gu
