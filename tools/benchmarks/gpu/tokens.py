"""Times a token of SmolLM2-135M, with seeded weights, in a session and in PyTorch."""

import sys
from pathlib import Path

import numpy as np
import speed
import torch
import transformers
from agreement import TOLERANCES, export_once, relative_error
from host import Host

sys.path.append(str(Path(__file__).resolve().parents[2] / "models"))
from zoo.decoders import CACHE, HEADS, PAST_TOKENS, DecoderStep, export_step

PROMPT = torch.arange(1000, 1000 + PAST_TOKENS)[None]
TOKEN = torch.tensor([[1000]])

# How many tokens the program's session has had when it writes its scores.
TIMED_TOKENS = 64


def build(folder: Path) -> DecoderStep:
    """The network. Its file is exported unless the folder has it already."""
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=49152,
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=len(CACHE) // 2,
        num_attention_heads=9,
        num_key_value_heads=HEADS,
        tie_word_embeddings=True,
    )
    step = DecoderStep(transformers.LlamaForCausalLM(config))
    step.eval().requires_grad_(False)
    export_once(folder / "smollm.onnx", lambda path: export_step(step, path))
    return step


def time_token(folder: Path, host: Host) -> list[str]:
    """Tenon's cache grows as it is timed. PyTorch's graph cannot, so it stays at the prompt."""
    step = build(folder).to(host.device)
    scores = folder / "smollm-scores.npz"
    sizes = (str(PROMPT.numel()), str(TIMED_TOKENS))
    ours = host.call("decode", folder / "smollm.onnx", *sizes, scores)["median_us"]

    with torch.inference_mode(), np.load(scores) as arrays:
        text = torch.cat([PROMPT, TOKEN.expand(1, TIMED_TOKENS)], dim=1).to(host.device)
        expected = step.model(text).logits[:, -1:].cpu()
        error = relative_error(torch.from_numpy(arrays["logits"]), expected)
        if not error < TOLERANCES["float32"]:
            raise RuntimeError(f"the session's last scores differ from PyTorch's by {error:.1e}")

        past = step(PROMPT.to(host.device), None, None, [])[1:]
        token, position = (
            TOKEN.to(host.device),
            torch.tensor([[PROMPT.numel()]], device=host.device),
        )
        cells = speed.against_pytorch(ours, lambda: step(token, None, position, past), host)
    return ["a token of smollm float32", "1", *cells]
