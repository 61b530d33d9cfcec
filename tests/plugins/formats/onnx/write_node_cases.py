"""Writes ONNX's node cases into a folder, in the layout that `opctl verify` reads.

They come from the `onnx` of requirements.txt, which is installed for the purpose. A folder that is
up to date is left alone.
"""

import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

NEWEST_OPSET = 28
REQUIREMENTS = Path(__file__).with_name("requirements.txt")


def write_tensors(onnx, folder, stem, values):
    """Sequences and absent values are left out: Tenon refuses the models that have them."""
    for index, value in enumerate(values):
        if hasattr(value, "dtype"):
            onnx.save_tensor(onnx.numpy_helper.from_array(value), folder / f"{stem}_{index}.pb")
        elif isinstance(value, onnx.TensorProto):
            onnx.save_tensor(value, folder / f"{stem}_{index}.pb")


def write_cases(folder):
    import onnx.backend.test.loader

    # Cases overflow and divide by zero on purpose.
    warnings.simplefilter("ignore", RuntimeWarning)
    for case in onnx.backend.test.loader.load_model_tests(kind="node"):
        if any(opset.version > NEWEST_OPSET for opset in case.model.opset_import):
            continue
        for number, (inputs, outputs) in enumerate(case.data_sets):
            data = folder / case.name / f"test_data_set_{number}"
            data.mkdir(parents=True)
            write_tensors(onnx, data, "input", inputs)
            write_tensors(onnx, data, "output", outputs)
        onnx.save(case.model, folder / case.name / "model.onnx")


def main(folder):
    stamp, recipe = folder / "recipe.txt", REQUIREMENTS.read_text() + Path(__file__).read_text()
    if stamp.exists():
        if stamp.read_text() == recipe:
            return
        shutil.rmtree(folder)

    folder.mkdir(exist_ok=True)
    stamp.write_text("")
    with tempfile.TemporaryDirectory() as packages:
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
        subprocess.run([*install, "--target", packages, "--requirement", REQUIREMENTS], check=True)
        sys.path.insert(0, packages)
        write_cases(folder)
    stamp.write_text(recipe)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
