// A map that forgets its oldest entries, for what a long-lived process would otherwise collect without end.

/** It forgets a tenth at a time: finding the first entry of a Map gets slower with every deletion since it last grew. */
const KEPT = 0.9

export class BoundedMap<K, V> {
  private readonly entries = new Map<K, { value: V; weight: number }>()
  private readonly capacity: number
  private weight = 0

  constructor(capacity: number) {
    this.capacity = capacity
  }

  get(key: K): V | undefined {
    return this.entries.get(key)?.value
  }

  /** The room that forgetting makes does not count. */
  hasRoomFor(weight: number): boolean {
    return this.weight + weight <= this.capacity * KEPT
  }

  set(key: K, value: V, weight = 1): void {
    this.delete(key)
    this.entries.set(key, { value, weight })
    this.weight += weight
    if (this.weight <= this.capacity) return
    for (const oldest of this.entries.keys()) {
      if (oldest === key || this.weight <= this.capacity * KEPT) break
      this.delete(oldest)
    }
  }

  private delete(key: K): void {
    this.weight -= this.entries.get(key)?.weight ?? 0
    this.entries.delete(key)
  }
}
