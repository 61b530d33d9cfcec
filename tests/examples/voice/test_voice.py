"""The voice example, on a small model with Silero's ports that remembers how loud it has been."""

import os
import subprocess
import wave

import numpy as np
import onnx
import onnxruntime
import pytest

MODEL = """
<ir_version: 10, opset_import: ["" : 21]>
loudness (float[?, ?] input, float[2, ?, 128] state, int64 sr)
    => (float[?, 1] output, float[2, ?, 128] stateN)
<float half = {0.5}, int64[1] last = {-1}, int64[1] first = {0}>
{
  size = Abs (input)
  level = ReduceMean (size, last)
  both = Add (state, level)
  stateN = Mul (both, half)
  halves = ReduceMean (stateN, last)
  output = ReduceSum <keepdims = 0> (halves, first)
}
"""


def write_wav(path, samples, rate):
    with wave.open(str(path), "wb") as file:
        file.setparams((samples.shape[1], 2, rate, 0, "NONE", ""))
        file.writeframes(samples.astype("<i2").tobytes())


def segments_by_onnx_runtime(model, mono, rate):
    session = onnxruntime.InferenceSession(str(model))
    chunk, context = rate * 32 // 1000, rate * 4 // 1000
    padded = np.pad(mono, (context, chunk)).astype("f4")
    state, start = np.zeros((2, 1, 128), "f4"), None
    for place in range(0, len(mono), chunk):
        window = padded[None, place : place + context + chunk]
        output, state = session.run(None, {"input": window, "state": state, "sr": np.array(rate)})
        if start is None and output.item() > 0.5:
            start = place
        elif start is not None and output.item() < 0.35:
            yield f"speech from {start / rate:.3f} to {place / rate:.3f} s"
            start = None
    if start is not None:
        yield f"speech from {start / rate:.3f} to {len(mono) / rate:.3f} s"


def find_speech(folder):
    onnx.save(onnx.parser.parse_model(MODEL), folder / "model.onnx")
    command = [os.environ["FIND_SPEECH"], folder / "model.onnx", folder / "sound.wav"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(("rate", "channels"), [(16000, 1), (8000, 2)])
def test_it_decides_as_onnx_runtime_does(tmp_path, rate, channels):
    loudness = np.repeat([0, 20000, 0, 0, 15000], rate // 4)
    samples = np.outer(loudness * np.sign(np.sin(np.arange(len(loudness)))), np.ones(channels))
    write_wav(tmp_path / "sound.wav", samples, rate)

    found = find_speech(tmp_path).stdout.splitlines()
    assert len(found) == 2
    assert found == list(
        segments_by_onnx_runtime(tmp_path / "model.onnx", samples[:, 0] / 32768, rate)
    )


def test_it_names_a_rate_that_the_model_does_not_take(tmp_path):
    write_wav(tmp_path / "sound.wav", np.zeros((10, 1)), 44100)
    result = find_speech(tmp_path)
    assert result.returncode == 1
    assert "44100 samples a second" in result.stderr
