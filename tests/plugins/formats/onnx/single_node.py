"""Models of one node, which Tenon and ONNX Runtime both run."""

import numpy as np
import onnxruntime
from numpy.testing import assert_allclose
from onnx import helper, numpy_helper

MODES = ["eager", "graph", "compiled"]
RANDOM = np.random.default_rng(0)


def floats(*shape, dtype="f4"):
    return RANDOM.standard_normal(shape).astype(dtype)


class Node:
    """An input is an array, or None if it is left out. Its sizes are left open in the model, and
    those of `constants`, a list of places, become initializers."""

    def __init__(self, op, inputs, outputs=("y",), constants=(), opset=17, **attributes):
        names = ["" if x is None else f"x{place}" for place, x in enumerate(inputs)]
        arrays = {name: np.asarray(x) for name, x in zip(names, inputs, strict=True) if name}
        weights = [numpy_helper.from_array(arrays.pop(f"x{n}"), f"x{n}") for n in constants]
        ports = [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(x.dtype), [None] * x.ndim
            )
            for name, x in arrays.items()
        ]

        domain, _, op_type = op.rpartition(".")
        node = helper.make_node(op_type, names, outputs, "subject", domain=domain, **attributes)
        results = [helper.make_empty_tensor_value_info(name) for name in outputs if name]
        self.inputs = arrays
        self.model = helper.make_model(
            helper.make_graph([node], "g", ports, results, weights),
            opset_imports=[helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)],
            ir_version=9,
        )

    def saved(self, opctl):
        return opctl.write("model.onnx", self.model.SerializeToString())

    def in_tenon(self, opctl, mode):
        return opctl.run(self.saved(opctl), self.inputs, "--mode", mode)

    def in_onnx_runtime(self):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        session = onnxruntime.InferenceSession(self.model.SerializeToString(), options)
        return session.run(None, self.inputs)

    def gives(self, opctl, expected, tolerance=2e-5):
        """Requires these outputs in every mode."""
        for mode in MODES:
            for actual, wanted in zip(self.in_tenon(opctl, mode), expected, strict=True):
                assert_allclose(actual, wanted, tolerance, tolerance, err_msg=mode, strict=True)

    def agrees(self, opctl, tolerance=2e-5):
        self.gives(opctl, self.in_onnx_runtime(), tolerance)

    def is_refused(self, opctl, cause):
        """Requires an error that names the node and the cause, in every mode."""
        arguments = opctl.run_arguments(self.saved(opctl), self.inputs)
        for mode in MODES:
            error = opctl.error(*arguments, "--mode", mode)
            assert "subject" in error, error
            assert cause in error, error
