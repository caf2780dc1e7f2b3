"""A faithfulness scorer over HTTP, for hhemScorer({ url }). The protocol is in docs/compression.md."""

import argparse
import json
from http.server import BaseHTTPRequestHandler, HTTPServer

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

HHEM = "vectara/hallucination_evaluation_model"
MAX_BODY_BYTES = 4_000_000
MAX_NLI_TOKENS = 512


def load_hhem(name, revision):
    # HHEM's architecture is code in its own repository. Pin --revision to a commit that you have read.
    model = AutoModelForSequenceClassification.from_pretrained(name, revision=revision, trust_remote_code=True)
    return lambda premise, hypothesis: float(model.predict([(premise, hypothesis)])[0])


def load_nli(name, revision):
    tokenizer = AutoTokenizer.from_pretrained(name, revision=revision)
    model = AutoModelForSequenceClassification.from_pretrained(name, revision=revision)
    labels = [i for i, label in model.config.id2label.items() if label.lower().startswith("entail")]
    if not labels:
        raise SystemExit(f'{name} has no "entailment" label, so it is not an NLI model.')

    def score(premise, hypothesis):
        inputs = tokenizer(premise, hypothesis, return_tensors="pt")
        if inputs["input_ids"].shape[1] > min(tokenizer.model_max_length, MAX_NLI_TOKENS):
            return None
        return float(model(**inputs).logits.softmax(-1)[0, labels[0]])

    return score


def read_pairs(body):
    pairs = [(pair["premise"], pair["hypothesis"]) for pair in json.loads(body)["pairs"]]
    if not all(isinstance(text, str) for pair in pairs for text in pair):
        raise TypeError
    return pairs


class Handler(BaseHTTPRequestHandler):
    timeout = 30  # Requests are served one at a time, so a stalled client must not hold up the rest.

    def do_POST(self):
        if self.path != "/score":
            return self.reply(404, error="POST to /score.")
        length = self.headers.get("content-length", "")
        if not length.isdecimal():
            return self.reply(411, error="Send a Content-Length.")
        if int(length) > MAX_BODY_BYTES:
            return self.reply(413, error=f"Send at most {MAX_BODY_BYTES} bytes.")
        try:
            pairs = read_pairs(self.rfile.read(int(length)))
        except (ValueError, KeyError, TypeError):
            return self.reply(400, error='Send {"pairs": [{"premise": "...", "hypothesis": "..."}]}.')
        try:
            with torch.inference_mode():
                scores = [self.server.score(*pair) for pair in pairs]
        except Exception as error:
            return self.reply(500, error=f"The model failed: {error}")
        self.reply(200, scores=scores)

    def reply(self, status, **fields):
        body = json.dumps(fields).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--hhem", default=HHEM, metavar="MODEL", help="HHEM's name or folder (default: %(default)s)")
    choice.add_argument("--nli", metavar="MODEL", help="serve this NLI model instead")
    parser.add_argument("--revision", help="the model's commit or branch")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8642, help="0 picks a free port")
    args = parser.parse_args()

    server = HTTPServer((args.host, args.port), Handler)
    server.score = load_nli(args.nli, args.revision) if args.nli else load_hhem(args.hhem, args.revision)
    print(f"http://{args.host}:{server.server_port}/score", flush=True)
    server.serve_forever()
