#!/usr/bin/env bash
# Installs transformers.js in this folder and links it beside src/ and dist/, where both can import it.
# The root node_modules stays as `npm ci` left it. A build empties dist/, so run this again after one.
set -euo pipefail
cd "$(dirname "$0")"
peer=node_modules/@huggingface/transformers
[ -d "$peer" ] || ONNXRUNTIME_NODE_INSTALL=skip npm ci --no-audit --no-fund
for folder in ../../src ../../dist; do
  mkdir -p "$(dirname "$folder/$peer")"
  ln -sfn "$PWD/$peer" "$folder/$peer"
done
