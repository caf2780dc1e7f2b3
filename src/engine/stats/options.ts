export interface StatsOptions {
  readonly tokensPerCall?: number | undefined
}
