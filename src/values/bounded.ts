// A map that forgets the entries used least recently, for what a long-lived process would otherwise collect without end.
import { LRUCache } from "lru-cache"

export class BoundedMap<K extends {}, V extends {}> {
  private readonly entries: LRUCache<K, V>

  /** `capacity` bounds the sum of the weights. It is given as `maxSize`, because `max` would allocate all of it at once. */
  constructor(capacity: number) {
    this.entries = new LRUCache({ maxSize: capacity })
  }

  get(key: K): V | undefined {
    return this.entries.get(key)
  }

  /** Whether an entry of this weight would fit without pushing another one out. */
  hasRoomFor(weight: number): boolean {
    return this.entries.calculatedSize + weight <= this.entries.maxSize
  }

  /** An entry that is heavier than the capacity is kept, alone. */
  set(key: K, value: V, weight = 1): void {
    // The library keeps an entry's old weight when it is given the same value again.
    if (this.entries.peek(key) === value) this.entries.delete(key)
    this.entries.set(key, value, { size: Math.min(Math.ceil(weight) || 1, this.entries.maxSize) })
  }
}
