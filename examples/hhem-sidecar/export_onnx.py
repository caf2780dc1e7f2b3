"""Converts an NLI model with PyTorch weights to a folder that nliScorer({ model: FOLDER }) loads.

Usage: python export_onnx.py MODEL FOLDER
"""

import sys
from pathlib import Path

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

name, folder = sys.argv[1], Path(sys.argv[2])
tokenizer = AutoTokenizer.from_pretrained(name)
model = AutoModelForSequenceClassification.from_pretrained(name).eval()
tokenizer.save_pretrained(folder)
model.config.save_pretrained(folder)

inputs = ["input_ids", "attention_mask"]
sample = tokenizer("The parcel left on Monday.", "The parcel has left.", return_tensors="pt")
(folder / "onnx").mkdir(exist_ok=True)
torch.onnx.export(
    model,
    tuple(sample[key] for key in inputs),
    str(folder / "onnx" / "model.onnx"),
    input_names=inputs,
    output_names=["logits"],
    dynamic_axes={**{key: {0: "batch", 1: "length"} for key in inputs}, "logits": {0: "batch"}},
    opset_version=17,
    dynamo=False,
)
