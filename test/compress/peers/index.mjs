export { encode as toon } from "@toon-format/toon"
