import fc from "fast-check"
import { expect, test } from "vitest"
import { taskKeyFor } from "../../src/values/keys.ts"
import { readableJson } from "../../src/values/readable.ts"
import { MASK, maskText } from "../../src/values/secrets.ts"

const stored = (argument, redact = []) => JSON.parse(readableJson([argument], { redact }))[0]

/** What stands between « and » is the secret. */
test.each([
  "https://x.test/a?q=1&user[password]=«hush»&page=2#top",
  "https://x.test/?user%5Bpass%5D=«hush»&card.cvc=«123»",
  "https://x.test/?api%5Fkey=«hush»&%70assword=«hush»&api+key=«hush»&tokens[]=«hush»",
  "https://x.test/cb#access_token=«hush»&token_type=bearer&expires_in=3600",
  "https://x.test/#/reset?token=«hush»",
  "https://x.test/a;jsessionid=«hush»",
  "https://x.test/?a=1&amp;key=«hush»&amp;b=2",
  "https://x.test/?X-Amz-Credential=«AK%2F2026»&X-Amz-Signature=«abc»&X-Amz-Expires=60",
  "https://x.test/cb?code=«4abcdefghijklmnopqrstuvwxyz»&state=1",
  "https://x.test/?password=«it's;(hush)!»&b=1",
  "https://x.test/?next=/a?token=«hush»",
  "https://x.test/?next=https%3A%2F%2Fy.test%2F%3Ftoken%3D«hush»%26a%3D1&b=2",
  "https://x.test/?next=https%3A//ann%3A«hush»%40y.test/",
  "https://x.test/?a=b%253Fpassword%253D«hush»",
  "postgres://ann:«hush»@db:5432/app?sslpassword=«hush»",
  "redis://:«hush»@cache",
  "mongodb://ann:«h@sh»@a:1,b:2/app",
  "mysql://ann:«hu/s#h?»@db/app",
  "smtp://ann@x.test:«hush»@mail.test",
  "https://«0123456789abcdef0123456789abcdef»@errors.test/1",
  "password=«hush»",
  "client_secret=«hush»&grant_type=client_credentials",
  'user=ann&password=«correct "horse" #1»&remember=1',
  "payload=%7B%22password%22%3A+%22«hush»%22%7D&a=1",
  '--b\r\nContent-Disposition: form-data; name="password"\r\n\r\n«hush»\r\n--b--',
  "Server=db;Password=«hush»;User Id=ann",
  'got 400 for {"tokens": «["hush", "hush"]», "ids": ["a"]}',
  "host=db password='«hu sh»' dbname=app",
  "could not fetch 'https://x.test/?token=«hush»' (status 500)",
  "Command failed: PGPASSWORD=«hush» deploy --api-key «hush» --token=«hush» --dry-run",
  'got 400 for {"user": "ann", "password": "«hu\\"sh»", "pin": «1234», "n": 1}',
  'got "{\\"apiKey\\":\\"«hush»\\",\\"n\\":1}"',
  "sent { user: 'ann', token: '«hush»' }",
  'cut short: {"secret":"«hus»',
  "Authorization: Basic «aHVzaA==»\nX-Api-Key: «hush»\nCookie: «a=1; b=2»\nAccept: */*",
  "refused Bearer «hush.hush.hush» today",
  `Incorrect key provided: «sk-${"x".repeat(30)}».`,
])("masks %s", (marked) => {
  const masked = marked.replace(/«.*?»/g, MASK)
  expect([maskText(marked.replace(/[«»]/g, "")), maskText(masked)]).toEqual([masked, masked])
})

test.each([
  "https://x.test:8080/ann@y.test?secretary=ann&max_tokens=5&pin=true&code=US&page_token=abc&q=a%3Db+c",
  "ssh://git@x.test:ann/app.git and mongodb://a:1,b:2/app?user=ann@x.test",
  "https://registry.test/@scope/name",
  "invalid token: it has expired",
  "auth: failed to connect",
  "select * from users where password = $1",
  "arn:aws:secretsmanager:us-east-1:1:secret:name",
  "The secretary: Ann. 100% sure, key=value",
])("leaves %s as it is", (text) => {
  expect(maskText(text)).toBe(text)
})

test("a form's secrets are masked under any encoding of their names and values", () => {
  const name = fc.constantFrom("password", "user[api key]", "a[0][client_secret]", "X-Auth-Token", "login.pwd")
  const secret = fc.string({ unit: "grapheme" }).map((text) => `${text}hush`)
  fc.assert(
    fc.property(name, secret, fc.constantFrom("", "?", "https://x.test/?", "/a#"), (name, secret, start) => {
      const form = (value) => `${start}${new URLSearchParams({ [name]: value }).toString()}&to=ann`
      const outer = `https://x.test/?${new URLSearchParams({ next: form(secret) }).toString()}`
      expect(maskText(form(secret))).toBe(form("MASK").replace("MASK", MASK))
      expect(maskText(outer)).not.toContain("hush")
    }),
    { seed: 12, numRuns: 200 },
  )
})

test("only fields that hold a secret are masked", () => {
  const harmless = {
    secretary: "Ann",
    tokenUsage: { promptTokens: 5, model: "m" },
    tokensUsed: "many",
    token_type: "bearer",
    tokenExpiresAt: "2026-01-01",
    nextPageToken: "abc",
    costPerToken: 0.1,
    passwordMinLength: 8,
    secretName: "db",
    pin: true,
    hasPassword: false,
    token: null,
  }
  expect(stored(harmless)).toEqual(harmless)
  const names =
    "pin token accesstoken APIKEY secretKey secretaryPassword passwordHash passwordResetUrl secret_id db_pass card[cvc]"
  for (const name of names.split(" ")) expect(stored({ [name]: 1234 })).toEqual({ [name]: MASK })
})

test("the names in `redact` are masked in URLs too, and whatever they hold", () => {
  expect(stored({ ill: true, url: "/a?who[ill]=true&b=1" }, ["ill"])).toEqual({
    ill: MASK,
    url: `/a?who[ill]=${MASK}&b=1`,
  })
})

test("a task key's label is masked as it was in the first release", () => {
  const part = { secretary: "Ann", pin: true, url: "https://a:b@x.test/?token=1#access_token=2", db_pass: 3 }
  expect(taskKeyFor(part)).toBe(
    '{"secretary":"[redacted]","pin":"[redacted]","url":"https://a:[redacted]@x.test/?token=[redacted]#access_token=2","db_pass":3}:2376100874c681be0354ca4959721a90',
  )
})
