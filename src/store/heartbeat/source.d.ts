/** thread.ts as one script. scripts/build.mjs writes it, and package.json names it `#heartbeat-source`. */
declare const source: string
export default source
