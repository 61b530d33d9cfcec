"""Runs each parser under libFuzzer, from a few valid files. `tools/dev fuzz` calls this."""

import argparse
import gzip
import io
import json
import os
import re
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx

TESTS = Path(__file__).resolve().parent.parent
SEEDS = TESTS / "fuzz" / "seeds"
MXNET = TESTS / "plugins" / "formats" / "mxnet" / "recorded"


def saved(save, *arrays):
    buffer = io.BytesIO()
    save(buffer, *arrays)
    return buffer.getvalue()


def onnx_seeds():
    cases = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
    models = [file.read_bytes() for file in cases.glob("*/model.onnx")]
    own = [onnx.parser.parse_model(file.read_text()) for file in SEEDS.glob("*.onnxtxt")]
    return [model for model in models if len(model) < 700] + [
        model.SerializeToString() for model in own
    ]


def symbol_seeds():
    """Each operator's case, cut down to the nodes that it needs."""
    results = json.loads(gzip.decompress((MXNET / "results.json.gz").read_bytes()))
    for symbol in (case["symbol"] for case in results["operators"].values()):
        for head, output, _ in symbol["heads"]:
            kept = {head}
            for index in range(head, -1, -1):
                kept |= {entry[0] for entry in symbol["nodes"][index]["inputs"] if index in kept}
            places = {old: new for new, old in enumerate(sorted(kept))}
            nodes = [dict(symbol["nodes"][index]) for index in places]
            for node in nodes:
                node["inputs"] = [[places[entry[0]], entry[1]] for entry in node["inputs"]]
                if node["name"] in ("x", "y", "image"):
                    node["attrs"] = {
                        "__shape__": "(2,4,7,6)" if node["name"] == "image" else "(2,3,4)"
                    }
            yield json.dumps({"nodes": nodes, "heads": [[places[head], output]]}).encode()


def seeds(build):
    arrays = [np.float32(1), np.zeros((3, 0), ">i2"), np.asfortranarray(np.ones((2, 3), bool))]
    header = b'{"__metadata__":{"a":"b"},"w":{"dtype":"F32","shape":[1,2],"data_offsets":[0,8]}}'
    library = next((build.parent / "release" / "tests" / "lib").glob("*newer_abi.so"))
    texts = [onnx.printer.to_text(onnx.load_from_string(model)) for model in onnx_seeds()[::8]]
    return {
        "onnx": onnx_seeds(),
        "onnxtxt": [text.encode() for text in texts],
        "json": list(symbol_seeds()),
        "params": [file.read_bytes() for file in MXNET.glob("*.params")],
        "npy": [saved(np.save, array) for array in arrays],
        "npz": [saved(np.savez, *arrays), saved(np.savez_compressed, *arrays)],
        "safetensors": [struct.pack("<Q", len(header)) + header + bytes(8)],
        "manifest": [library.read_bytes().replace(b"abi=1.9", b"abi=1.0")],
        "shape": [b"3x4", b"(N, 3, ?)", b"[3, 0]", b"()"],
    }


def fuzz(build, target, files, seconds):
    corpus = build / "corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    for index, content in enumerate(files):
        (corpus / f"seed{index}").write_bytes(content)

    finding = build / f"found.{target}"
    options = [f"-max_total_time={seconds}", "-timeout=20", f"-exact_artifact_path={finding}"]
    result = subprocess.run(
        [build / "tests" / "bin" / "fuzz_parsers", *options, corpus],
        env={**os.environ, "TENON_FUZZ_TARGET": target},
        capture_output=True,
        text=True,
        errors="replace",
    )
    if result.returncode == 0:
        print(target, re.findall(r"Done \d+ runs.*", result.stderr)[0], flush=True)
    else:
        report = [line for line in result.stderr.splitlines() if not re.match(r"#\d|INFO", line)]
        print(target, f"FAILED on {finding}", *report[-40:], sep="\n", flush=True)
    return result.returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("build", type=Path)
    parser.add_argument("seconds", type=int, nargs="?", default=600)
    parser.add_argument("targets", nargs="*", help="default: all")
    arguments = parser.parse_args()

    files = seeds(arguments.build)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = list(
            pool.map(
                lambda target: fuzz(arguments.build, target, files[target], arguments.seconds),
                arguments.targets or files,
            )
        )
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
