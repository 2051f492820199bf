#!/usr/bin/env python3
"""Checks that the gpt2 command's greedy output is that of the transformers library, token for token."""

import argparse
import subprocess
import sys

from transformers import AutoModelForCausalLM, AutoTokenizer

PROMPTS = [
    "The capital of France is",
    "I'd've said it's 3.14159, but   they're\tnot\n\nsure:",
    "def fibonacci(n):\n    if n < 2:\n",
    "Grüße aus Köln! 你好，世界。 Привет\u00a0мир ٣٤ ½ 🙂\u2003\u180e \x1c done",
    "One story ends.<|endoftext|>Another",
    "It was a bright cold morning, and the harbour was full of ships. " * 17,
]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", help="the gpt2 program")
    parser.add_argument("folder", help="the model's files")
    parser.add_argument("--tokens", type=int, default=64, help="to generate from each prompt")
    options = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(options.folder)
    model = AutoModelForCausalLM.from_pretrained(options.folder)
    failed = False
    for prompt in PROMPTS:
        given = tokenizer(prompt, return_tensors="pt")
        wanted = model.generate(**given, max_new_tokens=options.tokens, do_sample=False)[0].tolist()
        command = [options.command, options.folder, prompt, f"tokens={options.tokens}", "ids"]
        got = [int(word) for word in subprocess.check_output(command).split()]
        failed |= got != wanted
        print(f"{len(wanted)} tokens agree" if got == wanted else f"DIFFERENT\n{got}\n{wanted}", repr(prompt[:40]))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
