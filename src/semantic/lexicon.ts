// The English that the guards know: grammar words, and everyday synonyms and opposites. Nothing here belongs to one
// trade.
import { stemmer } from "stemmer"

const list = (words: string) => words.trim().split(/\s+/)
const set = (words: string) => new Set(list(words))
/** Each word of "a/b/c" stands for "a". */
const groups = (words: string, form = (word: string) => word) =>
  new Map(
    list(words).flatMap((group) => {
      const members = group.split("/").map(form)
      return members.map((member) => [member, members[0] ?? member] as const)
    }),
  )

/** The second line has those of other languages that could pass for English words. */
export const negations = set(`
  not no never none neither nor nobody nothing nowhere without except excluding instead non hardly
  ne pas sans sin sem nie`)
/** Words that make one clause depend on another. */
export const conditions = set("if unless because although though while so")
export const clauseBreaks = new Set([...conditions, ...list("and but or whereas , ; . ? !")])

/** Words that say nothing about the subject of a request. */
export const grammar = set(`
  a an the this that these those there here it its i me my mine myself we us our ours you your yours he him his she her
  hers they them their theirs am is are was were be been being do does did done doing have has had having can could may
  might will would shall should what which who whom whose when where why how whether of in on at to for with about as
  by from into onto via through and or but if so because then just really actually exactly also any some kindly
  please hi hello hey thanks ok okay`)

/** Words that give the next noun a role in a relation. */
export const roles = groups(`
  from to/into/onto/toward/towards by than before after since until/till for with in/at/on of per via against
  over/above under/below/beneath`)
/** The roles that point one way. */
export const directions = set("from to by than before after since until against over under")

export const determiners = set("a an the this that its my our your his her their")
export const owners = groups("my/me/mine our/ours your/yours his/he/him her/she/hers their/theirs/them")
export const parties = groups("i/me/we/us you he/him she they/them")
export const tenses = groups("past/was/were/did present/is/are/am/does/do future/will/shall")
export const modals = groups("can/could/may should/must/ought")

export const numbers = new Map<string, string>([
  ...list(`zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen twenty`).map((word, value) => [word, String(value)] as const),
  ...list("thirty forty fifty sixty seventy eighty ninety").map((word, at) => [word, `${at + 3}0`] as const),
  ...list(`hundred thousand million billion trillion dozen half third fourth fifth sixth seventh eighth ninth tenth
    first once twice single double triple couple percent minus plus`).map((word) => [word, word] as const),
])

export const times = groups(
  `today tomorrow yesterday tonight now/currently/current ago last/previous/prior next/upcoming recent/recently
  latest earliest earlier later early late soon past future overnight morning afternoon evening night noon midnight
  second minute hour hourly day daily week weekly weekend weekday fortnight month monthly quarter quarterly
  year yearly/annual/annually decade century spring summer autumn fall winter always sometimes usually again yet already
  monday/mon tuesday/tue/tues wednesday/wed thursday/thu/thurs friday/fri saturday/sat sunday/sun january/jan
  february/feb march/mar april/apr june/jun july/jul august/aug september/sep/sept october/oct november/nov december/dec`,
)

/** Words that widen or narrow a set. */
export const quantifiers = groups("all/every/each only both most least few several average median total/sum")

export const plurals: ReadonlyMap<string, string> = new Map([
  ["child", "children"],
  ["person", "people"],
])

/** Verbs with their past forms. */
const strongVerbs = `
  buy/bought sell/sold send/sent pay/paid get/got/gotten give/gave/given take/took/taken make/made go/went/gone
  lose/lost find/found win/won see/saw/seen show/shown come/came keep/kept hold/held lend/lent spend/spent
  write/wrote/written steal/stole/stolen break/broke/broken choose/chose/chosen forget/forgot/forgotten tell/told
  know/knew/known begin/began/begun rise/rose/risen hide/hid/hidden freeze/froze/frozen run/ran build/built
  withdraw/withdrew/withdrawn`
export const pastForms = new Set(list(strongVerbs).flatMap((verb) => verb.split("/").slice(1)))

export const irregular = groups(`${strongVerbs}
  go/goes withdraw/withdrawal/withdrawals cancel/cancelled/cancelling/cancellation child/children
  person/people need/must/required/require/requires/necessary`)

export const synonyms = groups(
  `get/obtain/acquire/receive extra/additional buy/purchase change/modify/alter/edit/update delete/remove/erase start/begin fix/repair/resolve/solve
  find/locate/search show/list/display choose/select/pick help/assist/assistance problem/issue/trouble/difficulty price/cost big/large
  fast/quick/quickly wrong/incorrect/incorrectly correct/correctly reject/decline/deny/refuse allow/permit try/attempt
  information/info/details photo/picture/image movie/film car/automobile phone/telephone maximum/max minimum/min`,
  stemmer,
)

/** Pairs of poles. A word on one pole opposes every word on the other. */
export const opposites = list(`
  on:off in:out up:down before:after over/above:under/below inside:outside and:or for:against left:right north:south
  east:west top:bottom front:back/rear first:last near/nearest/closest:far/farthest/furthest
  more/most/greater/maximum:less/least/fewer/fewest/minimum high/higher/highest/upper:low/lower/lowest
  big/bigger/biggest/larger/largest:small/smaller/smallest long/longer/longest/tall/taller/tallest:short/shorter/shortest
  good/better/best:bad/worse/worst new/newer/newest/young/younger/youngest/latest:old/older/oldest/earliest
  cheap/cheaper/cheapest:expensive/costly fast/faster/fastest:slow/slower/slowest hot/warm:cold/cool easy:hard/difficult
  strong:weak heavy/dark:light rich:poor full:empty/partial wet:dry true:false right/correct:wrong same/similar:different
  positive:negative public:private local/domestic:remote/foreign/international/global manual:automatic gross:net
  permanent:temporary optional:mandatory safe:dangerous real/physical:fake/virtual male/man/men/boy:female/woman/women/girl
  increase/raise/rise/grow/gain:decrease/reduce/lower/fall/drop/shrink ascending:descending
  open:close/shut start/resume/continue:stop/end/finish/pause/cancel add/create/insert/keep/restore/save:delete
  buy:sell send/give:receive lend:borrow deposit:withdraw credit:debit push:pull come:go read:write show:hide win/find:lose
  profit/income/revenue:loss/expense accept/approve/allow/grant:reject/block/forbid/ban/revoke
  succeed/success/successful/pass:fail/failure arrive/arrival:depart/departure/leave enter/join:exit/leave/quit
  love/like:hate hire:fire remember:forget expand:collapse merge:split parent:child source:target/destination
  buyer:seller sender:recipient/receiver employer:employee pros/advantage:cons`).map((pair) =>
  pair.split(":").map((pole) => pole.split("/")),
)

/** Two words with one root and different prefixes from this list are opposites: lock and unlock, import and export. */
export const prefixes = list(
  "un non dis de in im il ir anti mis en ex out up down over under on off pre post min max sub",
)

const stems = (words: string) => new Set(list(words).map((word) => stemmer(word)))

/** Hedges, empty pronouns and verbs of thought, which carry nothing even in place of another word. */
export const hedges = stems(`
  still maybe perhaps possibly possible somehow simply even very quite well too reason able help
  something anything someone anyone somewhere anywhere seem appear think believe know understand wonder guess notice`)

/** Words that a rewording may add or drop. One light verb in place of another changes the request. */
export const light = new Set([
  ...hedges,
  ...stems(
    "get make take go come put use need want wish like try keep happen allow perform look show see find say tell ask mean",
  ),
])
