"""Every float operator and importer has a case, or a stated reason for having none."""

import re
from pathlib import Path

import onnx
import pytest
import tenon
from cases import CASES
from exemptions import EXEMPTIONS
from harness.subjects import NEWEST_ONNX_OPSET, Microsoft, opset_imports, read_symbol

FORMAT_SOURCES = Path(__file__).resolve().parents[2] / "plugins/formats"


def words_in(text):
    return set(re.findall(r"[A-Za-z_]\w*", text))


def importers_of(plugin, read_nodes):
    """Tries every word in a string of a plugin's sources. One error lists those that it lacks."""
    sources = "".join(path.read_text() for path in (FORMAT_SOURCES / plugin).rglob("*.cpp"))
    words = words_in(" ".join(re.findall(r'"[^"\n]*"', sources))) - {"null"}
    with pytest.raises(tenon.UnsupportedError, match=r"unsupported.* operators") as refusal:
        read_nodes(sorted(words))
    return words - words_in(str(refusal.value).rpartition(": ")[2])


def operators():
    """The reference also has those of plugins that are opened only on demand. A format's own
    operators are tested through the importers that call them."""
    reference = (FORMAT_SOURCES.parents[1] / "docs/operators.md").read_text()
    names = {*re.findall(r"^### (\S+)$", reference, re.MULTILINE), *tenon.operators()}
    return {name for name in names if not name.startswith(("onnx.", "mxnet."))}


def float_onnx_importers(domain=""):
    def may_have_floats(name):
        if not onnx.defs.has(name, domain):
            return True
        schema = onnx.defs.get_schema(name)
        return any("tensor(float)" in slot.types for slot in [*schema.inputs, *schema.outputs])

    def read_nodes(names):
        nodes = [onnx.helper.make_node(name, [], [name], domain=domain) for name in names]
        model = onnx.helper.make_model(
            onnx.helper.make_graph(nodes, "all", [], []),
            opset_imports=opset_imports(NEWEST_ONNX_OPSET),
        )
        tenon.read_graph(model.SerializeToString())

    return set(filter(may_have_floats, importers_of("onnx", read_nodes)))


def mxnet_importers():
    def read_nodes(names):
        nodes = [{"op": name, "name": name, "inputs": []} for name in names]
        everything = [[place, 0, 0] for place in range(len(nodes))]
        read_symbol([*nodes, {"op": "add_n", "name": "y", "inputs": everything}])

    return importers_of("mxnet", read_nodes)


@pytest.mark.parametrize(
    ("kind", "find"),
    [
        ("operator", operators),
        ("onnx", float_onnx_importers),
        ("microsoft", lambda: float_onnx_importers(Microsoft.domain)),
        ("mxnet", mxnet_importers),
    ],
)
def test_each_has_a_case_or_a_reason(kind, find):
    tested = {each.name for case in CASES for each in case.subjects if each.kind == kind}
    exempt = {name for names in EXEMPTIONS[kind].values() for name in names.split()}
    found = find()

    assert found - tested - exempt == set(), "add a case, or a reason to exemptions.py"
    assert exempt & tested == set(), "these have a case, and need no reason"
    assert (tested | exempt) - found == set(), "these do not exist"
