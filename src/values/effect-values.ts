// Takes Effect's own data types apart for keys and the codec, and puts them together again. They are recognised by their
// type ids, so the values of another copy of Effect count too.
import { hash } from "node:crypto"
import { createRequire } from "node:module"
import * as BigDecimal from "effect/BigDecimal"
import type * as DateTime from "effect/DateTime"
import * as Duration from "effect/Duration"
import * as Option from "effect/Option"
import * as Result from "effect/Result"
import { functionText } from "./function-text.ts"

export interface EffectType<Value = never, Parts = unknown> {
  /** What is stored. It may hold any other value that can be stored. */
  readonly parts: (value: Value) => Parts
  readonly make: (parts: Parts) => unknown
  /** What its key is made of, if Effect takes values with different parts for equal. This is a stored format. */
  readonly identity?: (value: Value) => unknown
  /** What people see in the views. */
  readonly shown: (value: Value) => unknown
}

const define = <Value, Parts>(type: EffectType<Value, Parts>) => type as unknown as EffectType<object>

let dateTime: typeof DateTime | undefined

/** `effect/DateTime` loads Effect's runtime. An engine has that anyway and provides it here. A client loads it on first use. */
export const provideDateTime = (module: typeof DateTime): void => void (dateTime = module)
const times = () => (dateTime ??= createRequire(import.meta.url)("effect/DateTime") as typeof DateTime)

interface SchemaClass {
  readonly identifier: string
  readonly fields: object
  readonly prototype: object
}

const classOf = (value: object) => value.constructor as unknown as SchemaClass

/** Stored text cannot import a class. So an instance can be restored only in a process that has already seen its class. */
const metClasses = new Map<string, SchemaClass>()

/** Two modules may use one identifier, so a class's name also covers its fields and its methods. */
function meet(type: SchemaClass): string {
  const name = `${type.identifier}:${hash("sha256", `${Object.keys(type.fields).join()}\n${functionText(type)}`).slice(0, 12)}`
  metClasses.set(name, type)
  return name
}

/** These names appear in keys and in stored text. Each but `Class` is also the end of Effect's type id. */
const types = {
  Option: define<Option.Option<unknown>, unknown[]>({
    parts: Option.toArray,
    make: Option.fromIterable,
    shown: Option.getOrNull,
  }),
  Result: define<Result.Result<unknown, unknown>, { success: unknown } | { failure: unknown }>({
    parts: (result) => (Result.isSuccess(result) ? { success: result.success } : { failure: result.failure }),
    make: (parts) => ("success" in parts ? Result.succeed(parts.success) : Result.fail(parts.failure)),
    shown: (result) => (Result.isSuccess(result) ? { success: result.success } : { failure: result.failure }),
  }),
  Duration: define<Duration.Duration, number | bigint>({
    parts: (duration) => (duration.value._tag === "Nanos" ? duration.value.nanos : Duration.toMillis(duration)),
    make: Duration.fromInputUnsafe,
    identity: (duration) => Option.getOrElse(Duration.toNanos(duration), () => Duration.toMillis(duration)),
    shown: String,
  }),
  BigDecimal: define<BigDecimal.BigDecimal, [bigint, number]>({
    parts: ({ value, scale }) => [value, scale],
    make: ([value, scale]) => BigDecimal.make(value, scale),
    identity: (decimal) => [BigDecimal.normalize(decimal).value, BigDecimal.normalize(decimal).scale],
    shown: BigDecimal.format,
  }),
  DateTime: define<DateTime.DateTime, [epochMilliseconds: number, timeZone?: string | number]>({
    parts: (time) =>
      time._tag === "Zoned"
        ? [time.epochMilliseconds, time.zone._tag === "Named" ? time.zone.id : time.zone.offset]
        : [time.epochMilliseconds],
    make: ([epoch, timeZone]) =>
      timeZone === undefined ? times().makeUnsafe(epoch) : times().makeZonedUnsafe(epoch, { timeZone }),
    shown: (time) => (time._tag === "Zoned" ? times().formatIsoZoned(time) : times().formatIso(time)),
  }),
  Class: define<object, [name: string, fields: object]>({
    parts: (instance) => [meet(classOf(instance)), { ...instance }],
    make: ([name, fields]) => {
      const type = metClasses.get(name)
      if (!type) throw new Error(`This process has not met the class ${name} yet.`)
      return Object.create(type.prototype, Object.getOwnPropertyDescriptors(fields))
    },
    // The class's code is left out, so that editing the class does not change the id of a receipt.
    identity: (instance) => [classOf(instance).identifier, { ...instance }],
    shown: (instance) => ({ ...instance }),
  }),
}

export type EffectTypeName = keyof typeof types

/** Whether it is a `Schema.Class` instance that its fields describe fully. A subclass, an error or a private field may hold more. */
function isSchemaInstance(value: object): boolean {
  const type: unknown = Object.getPrototypeOf(value)?.constructor
  if (typeof type !== "function" || !(`~effect/Schema/Class/${(type as unknown as SchemaClass).identifier}` in value))
    return false
  return (
    [type, Object.getPrototypeOf(type)].some((owner) => Object.hasOwn(owner, "identifier")) &&
    !(value instanceof Error) &&
    Object.getOwnPropertySymbols(value).length === 0 &&
    !/\.#|__privateGet|PrivateFieldGet/.test(functionText(type))
  )
}

const names = Object.keys(types) as EffectTypeName[]

/** Which of these types the value has, if any. */
export const effectTypeOf = (value: object): EffectTypeName | undefined =>
  names.find((name) => (name === "Class" ? isSchemaInstance(value) : `~effect/${name}` in value))

/** The functions below may only be given a value that has one of these types. */
const nameOf = (value: object) => effectTypeOf(value) as EffectTypeName

export type TakenApart = [type: EffectTypeName, parts: unknown]

export const takeApart = (value: object): TakenApart => [nameOf(value), types[nameOf(value)].parts(value)]

export const putTogether = ([name, parts]: TakenApart): unknown => types[name].make(parts)

export function effectIdentity(value: object): TakenApart {
  const { identity, parts } = types[nameOf(value)]
  return [nameOf(value), (identity ?? parts)(value)]
}

export const effectShown = (value: object): unknown => types[nameOf(value)].shown(value)

/** For the views, which need no class and so work in any process. */
export const putTogetherToShow = (taken: TakenApart): unknown =>
  taken[0] === "Class" ? (taken[1] as unknown[])[1] : putTogether(taken)
