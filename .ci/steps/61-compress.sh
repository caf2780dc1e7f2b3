#!/usr/bin/env bash
# Compression on public data, and both scorers with a real model.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

npm ci --prefix test/compress/peers --no-audit --no-fund
node scripts/compress-tokens.mjs "$DATA/tau-retail" "$DATA/tau-airline"
node scripts/compress-scaling.mjs json prose spaces open-quotes

# The default NLI model is an ONNX conversion of these weights. Converting them here also tests the example's script.
export REPRISE_TEST_PYTHON=$work/python/bin/python REPRISE_TEST_NLI_MODEL=$work/nli
micromamba create -y -q -p "$work/python" -c conda-forge python=3.11 pytorch-cpu 'transformers<5' sentencepiece onnx
"$REPRISE_TEST_PYTHON" -W ignore examples/hhem-sidecar/export_onnx.py cross-encoder/nli-deberta-v3-xsmall "$REPRISE_TEST_NLI_MODEL"

test/models/install.sh
npx vitest run -c test/models/vitest.config.ts test/compress
node scripts/compress-faithfulness.mjs "$DATA/begin-faithfulness" "$REPRISE_TEST_NLI_MODEL"
