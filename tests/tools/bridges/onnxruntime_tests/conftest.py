import json
import os
from pathlib import Path

import onnx
import onnx.parser
import onnxruntime
import pytest
import tenon

PROVIDER = "TenonExecutionProvider"
HEADER = """<ir_version: 10, opset_import: ["" : 21, "acme" : 1, "frozen" : 1, "gauge" : 1,
    "org.gauge" : 2, "tenon" : 1, "com.microsoft" : 1]>"""


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    """It finds only the plugins that these tests use."""
    folder = tmp_path_factory.mktemp("plugins")
    for name in ("libacme.so", "libgauge.so", "libsdk_frozen.so"):
        (folder / name).symlink_to(Path(os.environ["TENON_BUILD_FOLDER"], "tests", "lib", name))
    os.environ["TENON_PLUGIN_PATH"] = str(folder)

    path = tenon.bridges.onnxruntime.library_path()
    onnxruntime.register_execution_provider_library(PROVIDER, path)
    return path


class Sessions:
    """Opens a model that is given as text, with Tenon in each of its roles or without it."""

    def __init__(self, library, folder):
        self.library = library
        self.folder = folder

    def plain(self, text, options=None):
        model = onnx.parser.parse_model(HEADER + text)
        options = options or onnxruntime.SessionOptions()
        options.log_severity_level = 4
        return onnxruntime.InferenceSession(model.SerializeToString(), options, enable_fallback=0)

    def custom(self, text, threads=0):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.register_custom_ops_library(self.library)
        return self.plain(text, options)

    def provider(self, text, threads=0):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.enable_profiling = True
        options.profile_file_prefix = str(self.folder / "profile")
        devices = [each for each in onnxruntime.get_ep_devices() if each.ep_name == PROVIDER]
        options.add_provider_for_devices(devices, {})
        return self.plain(text, options)

    @staticmethod
    def steps_of(session):
        """What a session of the provider has run: "Tenon", or the type of a node that it left."""
        events = json.loads(Path(session.end_profiling()).read_text())
        nodes = [event["args"] for event in events if event["name"].endswith("_kernel_time")]
        return ["Tenon" if node["provider"] == PROVIDER else node["op_name"] for node in nodes]


@pytest.fixture
def sessions(library, tmp_path):
    return Sessions(library, tmp_path)


@pytest.fixture(params=["custom", "provider"])
def open_session(sessions, request):
    return getattr(sessions, request.param)
