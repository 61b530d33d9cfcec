"""Chats with SmolLM2, and prints each answer as it comes. A session keeps the conversation."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tenon
from tokenizers import Tokenizer

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"


class Chat:
    def __init__(self, model: Path, tokenizer: Tokenizer) -> None:
        graph = tenon.read_graph(model)
        past = [name for name in graph.inputs if name.startswith("past_key_values.")]
        state = {name: name.replace("past_key_values", "present") for name in past}
        self.session = tenon.compile(graph, state=state).session()
        self.takes_positions = "position_ids" in graph.inputs

        self.tokenizer = tokenizer.compile()
        self.start, self.end = map(self.tokenizer.token_to_id, ["<|im_start|>", "<|im_end|>"])

        # The tokens that the model has yet to be given.
        self.unread = self.turn(f"system\n{SYSTEM}")

    def encode(self, text: str) -> list[int]:
        """What a user types is text, even where it spells a marker."""
        return list(self.tokenizer.encode(text, encode_special_tokens=True).ids)

    def turn(self, text: str) -> list[int]:
        return [self.start, *self.encode(text), self.end, *self.encode("\n")]

    def next_token(self) -> int:
        past, total = self.session.length, self.session.length + len(self.unread)
        inputs = {"input_ids": [self.unread], "attention_mask": np.ones((1, total), np.int64)}
        if self.takes_positions:
            inputs["position_ids"] = np.arange(past, total)[None]
        logits = np.asarray(self.session(inputs)["logits"])
        return int(logits[0, -1].argmax())

    def answer(self, question: str, most_tokens: int) -> Iterator[str]:
        self.unread += [*self.turn(f"user\n{question}"), self.start, *self.encode("assistant\n")]
        stream = self.tokenizer.decode_stream(skip_special_tokens=True)
        for _ in range(most_tokens):
            token = self.next_token()
            self.unread = [] if token == self.end else [token]
            if token == self.end:
                break
            yield stream.step(token) or ""
        self.unread += [self.end, *self.encode("\n")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="such as the zoo's smollm_int4.onnx")
    parser.add_argument("--tokenizer", help=f"a tokenizer.json; default: that of {TOKENIZER}")
    parser.add_argument("--tokens", type=int, default=256, help="the most in one answer")
    arguments = parser.parse_args()

    file = arguments.tokenizer
    chat = Chat(
        arguments.model, Tokenizer.from_file(file) if file else Tokenizer.from_pretrained(TOKENIZER)
    )
    print("Ask something. Ctrl-D ends the chat.", file=sys.stderr)
    for question in sys.stdin:
        for text in chat.answer(question.strip(), arguments.tokens):
            print(text, end="", flush=True)
        print()


if __name__ == "__main__":
    main()
