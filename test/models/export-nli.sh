# Sourced by the steps that need the NLI model. It is made once, and its folder and its Python are exported.
# The default model is an ONNX conversion of these weights. Converting them here also tests the example's script.
prefix=${REPRISE_TEST_MODELS:-/tmp/reprise-models}
export REPRISE_TEST_PYTHON=$prefix/python/bin/python REPRISE_TEST_NLI_MODEL=$prefix/nli
if [ ! -f "$REPRISE_TEST_NLI_MODEL/onnx/model.onnx" ]; then
  micromamba create -y -q -p "$prefix/python" -c conda-forge python=3.11 pytorch-cpu 'transformers<5' sentencepiece onnx
  "$REPRISE_TEST_PYTHON" -W ignore examples/hhem-sidecar/export_onnx.py cross-encoder/nli-deberta-v3-xsmall "$REPRISE_TEST_NLI_MODEL"
fi
