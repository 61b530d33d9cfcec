"""Trains a network around gates.swish in PyTorch, and runs it in Tenon and in ONNX Runtime."""

import argparse
import os
from pathlib import Path

import numpy as np
import onnxruntime
import tenon
import torch


class Network(torch.nn.Module):
    def __init__(self, width=32):
        super().__init__()
        self.first = torch.nn.Linear(1, width)
        self.beta = torch.nn.Parameter(torch.ones(width))
        self.last = torch.nn.Linear(width, 1)

    def forward(self, x):
        return self.last(torch.ops.gates.swish(self.first(x), self.beta))


def train(x, y):
    network = Network()
    optimizer = torch.optim.Adam(network.parameters(), lr=0.03)
    for step in range(301):
        loss = torch.nn.functional.mse_loss(network(x), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 100 == 0:
            print(f"step {step}: loss {loss.item():.5f}")
    return network.eval()


def export(network, x, model):
    torch.onnx.export(
        network,
        (x,),
        model,
        input_names=["x"],
        output_names=["y"],
        dynamic_shapes=[{0: "batch"}],
        custom_translation_table=tenon.bridges.torch.onnx_translations(),
        verbose=False,
    )


def with_custom_operators(model):
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(tenon.bridges.onnxruntime.library_path())
    return onnxruntime.InferenceSession(model, options)


def with_provider(model):
    name = "TenonExecutionProvider"
    onnxruntime.register_execution_provider_library(name, tenon.bridges.onnxruntime.library_path())
    options = onnxruntime.SessionOptions()
    options.add_provider_for_devices(
        [device for device in onnxruntime.get_ep_devices() if device.ep_name == name], {}
    )
    return onnxruntime.InferenceSession(model, options)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plugin", type=Path, help="libgates.so")
    parser.add_argument("model", type=Path, help="the ONNX file to write")
    arguments = parser.parse_args()

    tenon.bridges.torch.load_plugin(arguments.plugin)
    torch.manual_seed(0)
    x = torch.linspace(-3, 3, 256)[:, None]
    network = train(x, torch.sin(x))
    export(network, x, arguments.model)

    os.environ["TENON_PLUGIN_PATH"] = str(arguments.plugin.parent)
    feeds = {"x": np.array([[-2], [0.5], [1.5]], np.float32)}
    results = {
        "PyTorch": network(torch.from_numpy(feeds["x"])).detach().numpy(),
        "Tenon": tenon.compile(arguments.model)(feeds)["y"].numpy(),
        "custom operators": with_custom_operators(arguments.model).run(["y"], feeds)[0],
        "provider": with_provider(arguments.model).run(["y"], feeds)[0],
    }
    for host, y in results.items():
        print(f"{host}:", *y.ravel())


if __name__ == "__main__":
    main()
