// Makes the readable start of a task key whose first part is not a string. A task key is a stored format, so these rules
// for masking must never change, even when the ones for arguments do.
import { type Masking, readableJson } from "./readable.ts"
import { MASK, resemblesSecretName } from "./secret-names.ts"

const masking: Masking = {
  isSecret: resemblesSecretName,
  holdsSecretText: (name) => /tokens/i.test(name),
  longestJson: Number.POSITIVE_INFINITY,
  maskText: (text) =>
    text
      .replace(/(:\/\/[^\s/:@]{0,256}:)[^\s/]{1,1024}@/g, `$1${MASK}@`)
      .replace(/\b(Bearer) [\w.~+/=-]{8,}/gi, `$1 ${MASK}`)
      .replace(/([?&])([\w.-]{1,64})=[^\s&#"']+/g, (all, mark: string, name: string) =>
        name === "key" || resemblesSecretName(name) ? `${mark}${name}=${MASK}` : all,
      ),
}

export const labelOf = (part: unknown): string =>
  typeof part === "string" ? part : readableJson(part, { redact: [], masking })
