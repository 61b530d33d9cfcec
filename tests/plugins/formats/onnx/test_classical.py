"""The operators of ai.onnx.ml agree with ONNX Runtime, and refuse what is broken."""

import itertools

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto, helper, numpy_helper

COMPARISONS = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
FEATURES = 4

names = itertools.count()


def node(op, inputs=("x",), **attributes):
    outputs = [f"y{next(names)}" for _ in range(2 if op.endswith("Classifier") else 1)]
    return helper.make_node(op, inputs, outputs, domain="ai.onnx.ml", **attributes)


def model_of(nodes, inputs, opset=3):
    """Every size is symbolic, and every node's outputs are the model's."""
    ports = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(array.dtype), [None] * array.ndim
        )
        for name, array in inputs.items()
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for own in nodes for name in own.output]
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", opset)]
    graph = helper.make_graph(nodes, "g", ports, outputs)
    return helper.make_model(graph, opset_imports=opsets, ir_version=9)


def run(opctl, nodes, x, *options, opset=3, **others):
    inputs = {"x": x, **others}
    file = opctl.write("model.onnx", model_of(nodes, inputs, opset).SerializeToString())
    return opctl.run(file, inputs, *options)


def compare(opctl, nodes, x, *options, opset=3, **others):
    inputs = {"x": x, **others}
    peer = onnxruntime.InferenceSession(model_of(nodes, inputs, opset).SerializeToString())
    results = run(opctl, nodes, x, *options, opset=opset, **others)
    for result, expected in zip(results, peer.run(None, inputs), strict=True):
        assert_allclose(result, expected, rtol=2e-5, atol=2e-6, strict=True)


def refusal(opctl, broken, x, opset=3):
    broken.name = "culprit"
    file = opctl.write("model.onnx", model_of([broken], {"x": x}, opset).SerializeToString())
    return opctl.error(*opctl.run_arguments(file, {"x": x}))


def numbers(count, low=-1.0, high=1.0):
    return np.random.default_rng(count).uniform(low, high, count).astype("f4")


def rows(count):
    return numbers(count * FEATURES).reshape(count, FEATURES)


def whole_rows(count, dtype="f4"):
    """Features that often equal a threshold, and are sometimes missing."""
    choices = [-2, -1, 0, 1, 2] + ([np.nan, np.inf] if dtype[0] == "f" else [])
    return np.random.default_rng(count).choice(choices, (count, FEATURES)).astype(dtype)


def forest(prefix, targets, trees=7):
    """Ragged trees, the first a lone leaf. Each leaf votes for all of `targets`."""
    random = np.random.default_rng(trees)
    nodes, votes = [], []

    def grow(tree, number, depth):
        if depth == 0 or (number > 0 and random.random() < 0.2):
            nodes.append((tree, number, "LEAF", 0, 0.0, 0, 0, 0))
            votes.extend((tree, number, own, random.uniform(-1, 1) / trees) for own in targets)
            return
        test = (random.choice(COMPARISONS), random.integers(FEATURES), random.integers(-2, 3) * 1.0)
        nodes.append((tree, number, *test, 2 * number + 1, 2 * number + 2, random.integers(2)))
        grow(tree, 2 * number + 2, depth - 1)
        grow(tree, 2 * number + 1, depth - 1)

    for tree in range(trees):
        grow(tree, 0, min(tree, 5))
    fields = "treeids nodeids modes featureids values truenodeids falsenodeids"
    keys = [f"nodes_{field}" for field in [*fields.split(), "missing_value_tracks_true"]]
    keys += [f"{prefix}_{field}" for field in ["treeids", "nodeids", "ids", "weights"]]
    return dict(zip(keys, [*zip(*nodes, strict=True), *zip(*votes, strict=True)], strict=True))


STUMP = {
    "nodes_treeids": [0, 0, 0],
    "nodes_nodeids": [0, 1, 2],
    "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
    "nodes_featureids": [0, 0, 0],
    "nodes_values": [0.5, 0.0, 0.0],
    "nodes_truenodeids": [1, 0, 0],
    "nodes_falsenodeids": [2, 0, 0],
    "target_treeids": [0, 0],
    "target_nodeids": [1, 2],
    "target_ids": [0, 0],
    "target_weights": [3.0, 4.0],
    "n_targets": 1,
}

# Two tests of sets, and a comparison to which both lead.
SETS = {
    "tree_roots": [1, 2],
    "nodes_modes": numpy_helper.from_array(np.uint8([1, 6, 6])),
    "nodes_featureids": [0, 1, 2],
    "nodes_splits": numpy_helper.from_array(np.float32([1, 0, 0])),
    "nodes_truenodeids": [0, 0, 3],
    "nodes_trueleafs": [1, 0, 1],
    "nodes_falsenodeids": [1, 2, 0],
    "nodes_falseleafs": [1, 1, 0],
    "nodes_missing_value_tracks_true": [1, 0, 1],
    "membership_values": numpy_helper.from_array(np.float32([2, -2, 7, 0, np.nan, 1, np.nan])),
    "leaf_targetids": [0, 1, 1, 0],
    "leaf_weights": numpy_helper.from_array(np.float32([1, -2, 4, -8])),
    "n_targets": 2,
}

MACHINE = {"support_vectors": numbers(6 * FEATURES), "kernel_params": [0.7, 0.3, 3.0]}


@pytest.mark.parametrize("count", [1, 300])
def test_regression_trees_aggregate_and_transform(opctl, mode, count):
    several = forest("target", [0, 2]) | {"n_targets": 3}
    single = forest("target", [0], trees=600) | {"n_targets": 1}
    nodes = [
        node("TreeEnsembleRegressor", **trees, aggregate_function=aggregate, base_values=base)
        for trees, base in [(several, [0.5, 0.0, -1.0]), (single, [0.5])]
        for aggregate in ["SUM", "AVERAGE", "MIN", "MAX"]
    ]
    nodes += [
        node("TreeEnsembleRegressor", **trees, post_transform=transform)
        for trees in [several, single]
        for transform in TRANSFORMS
    ]
    compare(opctl, nodes, whole_rows(count), "--mode", mode)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4", "i8"])
def test_classification_trees_take_each_dtype(opctl, dtype):
    trees = forest("class", [0, 1, 2]) | {"classlabels_int64s": [7, -3, 5]}
    nodes = [
        node("TreeEnsembleClassifier", **trees, post_transform=own, base_values=[0.1, 0.0, -0.1])
        for own in TRANSFORMS
    ]
    compare(opctl, nodes, whole_rows(50, dtype))


def test_votes_for_one_of_two_classes_speak_for_the_second(opctl):
    kinds = [(0, "NONE"), (0, "LOGISTIC"), (1, "LOGISTIC")]
    nodes = [
        node(
            "TreeEnsembleClassifier",
            **forest("class", [voted]),
            classlabels_int64s=[5, 7],
            post_transform=transform,
            **({"base_values": [0.05]} if has_base else {}),
        )
        for voted, transform in kinds
        for has_base in ([False, True] if voted == 0 else [False])
    ]
    compare(opctl, nodes, whole_rows(50))


def test_votes_that_are_probabilities_decide_at_a_half(opctl):
    trees = {
        key.replace("target", "class"): own for key, own in STUMP.items() if key != "n_targets"
    }
    trees |= {"class_weights": [0.5, 0.75], "classlabels_int64s": [5, 7]}
    labels, scores = run(opctl, [node("TreeEnsembleClassifier", **trees)], np.float32([[0], [1]]))
    assert labels.tolist() == [5, 7]
    assert scores.tolist() == [[0.5, 0.5], [0.25, 0.75]]


def test_votes_for_both_classes_pick_the_greater(opctl):
    """ONNX Runtime gives 1 wherever the second score is positive."""
    votes = {"class_treeids": [0] * 4, "class_nodeids": [1, 1, 2, 2], "class_ids": [0, 1, 0, 1]}
    trees = {key: value for key, value in STUMP.items() if key.startswith("nodes")} | votes
    both = node(
        "TreeEnsembleClassifier",
        **trees,
        class_weights=[0.75, 0.25, 0.125, 0.875],
        classlabels_int64s=[5, 7],
    )
    labels, scores = run(opctl, [both], np.float32([[0], [1]]))
    assert labels.tolist() == [5, 7]
    assert scores.tolist() == [[0.75, 0.25], [0.125, 0.875]]


def test_thresholds_keep_double_precision(opctl):
    precise = {key: value for key, value in STUMP.items() if key != "nodes_values"}
    precise["nodes_values_as_tensor"] = numpy_helper.from_array(np.float64([1 + 2e-12, 0, 0]))
    x = np.float64([[1 + 1e-12], [1 + 3e-12]])
    assert run(opctl, [node("TreeEnsembleRegressor", **precise)], x)[0].tolist() == [[3], [4]]


def test_nothing_is_below_a_threshold_of_nan(opctl):
    changes = {"nodes_values": [np.nan, 0.0, 0.0], "nodes_missing_value_tracks_true": [1, 0, 0]}
    compare(opctl, [node("TreeEnsembleRegressor", **STUMP | changes)], whole_rows(20))


def test_trees_test_sets_and_share_branches(opctl):
    nodes = [node("TreeEnsemble", **SETS, aggregate_function=code) for code in range(4)]
    compare(opctl, nodes, whole_rows(200), opset=5)


def test_codes_of_transforms_are_those_of_the_specification(opctl):
    """ONNX Runtime swaps 1 and 2."""
    nodes = [node("TreeEnsemble", **SETS, post_transform=code) for code in range(3)]
    scores, softmax, logistic = run(opctl, nodes, whole_rows(20), opset=5)
    powers = np.exp(scores)
    assert_allclose(softmax, powers / powers.sum(1, keepdims=True), rtol=1e-5)
    assert_allclose(logistic, powers / (1 + powers), rtol=1e-5)


def test_a_probit_is_the_approximation_of_the_reference(opctl):
    probit = node("LinearRegressor", coefficients=[1.0], intercepts=[0.0], post_transform="PROBIT")
    compare(opctl, [probit], np.float32([[0.01], [0.2], [0.75], [0.99]]))


def test_linear_models(opctl, mode):
    three = {"coefficients": numbers(3 * FEATURES), "intercepts": numbers(3)}
    one = {"coefficients": numbers(FEATURES), "intercepts": [0.1]}
    nodes = [node("LinearClassifier", **one, classlabels_ints=[5, 7])]
    nodes += [node("LinearRegressor", coefficients=numbers(FEATURES))]
    for own in TRANSFORMS:
        nodes += [node("LinearClassifier", **three, classlabels_ints=[4, 2, 9], post_transform=own)]
        nodes += [node("LinearRegressor", **three, targets=3, post_transform=own)]
    compare(opctl, nodes, rows(20), "--mode", mode)


@pytest.mark.parametrize("kernel", ["LINEAR", "POLY", "RBF", "SIGMOID"])
def test_support_vector_machines(opctl, kernel):
    machine = MACHINE | {"kernel_type": kernel}
    nodes = [
        node("SVMRegressor", **machine, n_supports=6, coefficients=numbers(6), rho=[0.1], **extra)
        for extra in [{}, {"one_class": 1}]
    ]
    for counts in [[2, 4], [1, 2, 3], [2, 1, 2, 1]]:
        duels = len(counts) * (len(counts) - 1) // 2
        classifier = machine | {
            "vectors_per_class": counts,
            "classlabels_ints": [9, 3, 5, 1][: len(counts)],
            "coefficients": numbers(6 * (len(counts) - 1)),
            "rho": numbers(duels, -0.2, 0.2),
        }
        odds = {"prob_a": numbers(duels, -3, -1), "prob_b": numbers(duels)}
        nodes += [node("SVMClassifier", **classifier), node("SVMClassifier", **classifier, **odds)]
    compare(opctl, nodes, rows(30))


def test_machines_without_support_vectors_are_linear(opctl):
    shared = {"rho": [0.5], "kernel_params": [0.0] * 3}
    nodes = [
        node("SVMRegressor", **shared, coefficients=numbers(FEATURES)),
        node("SVMClassifier", **shared, coefficients=numbers(12), classlabels_ints=[4, 2, 9]),
    ]
    compare(opctl, nodes, rows(10))


def test_distances_far_from_the_origin_keep_their_digits(opctl):
    far = MACHINE | {"support_vectors": MACHINE["support_vectors"] + 5000, "kernel_type": "RBF"}
    machine = node("SVMRegressor", **far, n_supports=6, coefficients=numbers(6), rho=[0.0])
    compare(opctl, [machine], rows(10) + 5000)


@pytest.mark.parametrize("x", [rows(1)[0], rows(0)], ids=["a vector", "no rows"])
def test_a_vector_is_one_row_and_a_batch_may_be_empty(opctl, mode, x):
    nodes = [
        node("TreeEnsembleClassifier", **forest("class", [0]), classlabels_int64s=[0, 1]),
        node("LinearClassifier", coefficients=numbers(8), classlabels_ints=[0, 1]),
    ]
    count = 1 if x.ndim == 1 else 0
    shapes = [y.shape for y in run(opctl, nodes, x, "--mode", mode)]
    assert shapes == [(count,), (count, 2)] * 2


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8"])
def test_features_are_scaled_picked_and_joined(opctl, dtype):
    nodes = [node("Normalizer", norm=norm) for norm in ["MAX", "L1", "L2"]]
    nodes += [
        node("Scaler", offset=numbers(FEATURES), scale=numbers(FEATURES, 2, 3)),
        node("Scaler", offset=[1.0], scale=[0.5]),
        node("ArrayFeatureExtractor", ["x", "places"]),
        node("FeatureVectorizer", ["x", "x"], inputdimensions=[2, 6]),
        node("OneHotEncoder", cats_int64s=[2, 0, -1]),
        node("OneHotEncoder", cats_int64s=range(-3, 4), zeros=0),
    ]
    x = np.vstack([rows(8) * 3, np.zeros(FEATURES)]).astype(dtype)
    compare(opctl, nodes, x, places=np.int64([[3], [0], [3]]))


def test_huge_and_tiny_rows_are_normalised(opctl):
    x = np.float32([[3, -4]]) * np.float32([[8e37], [1e-30]])
    l1, l2 = run(opctl, [node("Normalizer", norm=norm) for norm in ["L1", "L2"]], x)
    assert_allclose(l1, [[3 / 7, -4 / 7]] * 2, rtol=1e-6)
    assert_allclose(l2, [[0.6, -0.8]] * 2, rtol=1e-6)


def test_missing_features_are_imputed_and_have_no_category(opctl):
    imputer = node("Imputer", imputed_value_floats=numbers(FEATURES), replaced_value_float=np.nan)
    nodes = [
        imputer,
        node("Imputer", imputed_value_floats=[9.0], replaced_value_float=1.0),
        node("Binarizer", imputer.output, threshold=1.0),
        node("OneHotEncoder", cats_int64s=[0, 1]),
    ]
    compare(opctl, nodes, whole_rows(20))
    whole = node("Imputer", imputed_value_int64s=[5, 6, 7, 8], replaced_value_int64=-1)
    compare(opctl, [whole], whole_rows(20, "i8"))


def test_labels_are_encoded(opctl, mode):
    nodes = [
        node("LabelEncoder", keys_int64s=[2, -2, 0], values_floats=[0.5, 1.5, 2.5]),
        node("LabelEncoder", keys_int64s=[1], values_int64s=[2**60 + 1], default_int64=4),
    ]
    compare(opctl, nodes, whole_rows(9, "i8"), "--mode", mode)


def test_nan_is_a_key_and_the_last_of_equal_keys_counts(opctl):
    encoder = node("LabelEncoder", keys_floats=[1, np.nan, 0, 1.0], values_int64s=[5, 6, 7, 8])
    (y,) = run(opctl, [encoder], np.float32([np.nan, 1, -0.0, 3]), opset=4)
    assert y.tolist() == [6, 8, 7, -1]


def test_a_final_zip_map_gives_a_tensor(opctl):
    x = rows(3)
    zip_map = node("ZipMap", classlabels_strings=list("abcd"))
    model = model_of([zip_map], {"x": x})
    probability = helper.make_tensor_type_proto(TensorProto.FLOAT, [])
    maps = helper.make_map_type_proto(TensorProto.STRING, probability)
    model.graph.output[0].type.CopyFrom(helper.make_sequence_type_proto(maps))
    (y,) = opctl.run(opctl.write("model.onnx", model.SerializeToString()), {"x": x})
    assert_array_equal(y, x, strict=True)


TREES = ("TreeEnsembleRegressor", STUMP)
LINEAR = ("LinearRegressor", {"coefficients": numbers(FEATURES)})
DUEL = {"vectors_per_class": [2, 4], "coefficients": numbers(6), "classlabels_ints": [0, 1]}
SVM = ("SVMClassifier", MACHINE | DUEL | {"rho": [0.0]})


@pytest.mark.parametrize(
    ("op", "attributes", "changes", "cause"),
    [
        (*TREES, {"nodes_truenodeids": [0, 0, 0]}, "cycle"),
        (*TREES, {"nodes_modes": ["BRANCH_LT", "BRANCH_LT", "LEAF"]}, "cycle"),
        (*TREES, {"nodes_falsenodeids": [3, 0, 0]}, "node 3 of tree 0 is used"),
        (*TREES, {"nodes_nodeids": [0, 1, 1]}, "has node 1 twice"),
        (*TREES, {"nodes_values": [0.5]}, "'nodes_values' must have 3 entries"),
        (*TREES, {"nodes_modes": ["BRANCH", "LEAF", "LEAF"]}, "cannot hold 'BRANCH'"),
        (*TREES, {"nodes_featureids": [4, 0, 0]}, "tests feature 4, but 'x' has only 4"),
        (*TREES, {"nodes_featureids": [-1, 0, 0]}, "tests feature -1"),
        (*TREES, {"target_ids": [0, 1]}, "target 1 of 1"),
        (*TREES, {"target_treeids": [0]}, "'target_treeids' must have 2 entries"),
        (*TREES, {"base_values": [1.0, 2.0]}, "'base_values' must have 1 entries"),
        ("TreeEnsemble", SETS, {"nodes_trueleafs": [0, 0, 1]}, "cycle"),
        ("TreeEnsemble", SETS, {"nodes_truenodeids": [4, 0, 3]}, "leads to leaf 4"),
        ("TreeEnsemble", SETS, {"nodes_falsenodeids": [1, 2, -1]}, "leads to branch -1"),
        ("TreeEnsemble", SETS, {"tree_roots": [3]}, "root is branch 3"),
        ("TreeEnsemble", SETS, {"membership_values": None}, "a set for each branch"),
        ("TreeEnsemble", SETS, {"leaf_targetids": [0]}, "'leaf_targetids' must have 4"),
        (*LINEAR, {"targets": 3}, "must hold 3 rows"),
        (*LINEAR, {"targets": 2}, "as many features"),
        (*LINEAR, {"intercepts": [1.0, 2.0]}, "'intercepts' must have 1"),
        (*SVM, {"vectors_per_class": [2, 5]}, "must add up to the 6"),
        (*SVM, {"vectors_per_class": [2, 3]}, "must add up to the 6"),
        (*SVM, {"rho": [0.0, 1.0]}, "'rho' must have 1"),
        (*SVM, {"prob_a": [1.0]}, "'prob_b' must have 1"),
        ("Scaler", {}, {"offset": [1.0, 2.0], "scale": [1.0, 2.0]}, "as many features"),
        ("OneHotEncoder", {}, {"cats_int64s": [5], "zeros": 0}, "in no category"),
        ("LabelEncoder", {}, {"keys_floats": [1.0], "values_int64s": [1, 2]}, "1 keys, but 2"),
        ("ZipMap", {}, {"classlabels_int64s": [0, 1]}, "as many features"),
    ],
)
def test_a_broken_node_is_named(opctl, op, attributes, changes, cause):
    broken = node(op, **attributes | changes)
    error = refusal(opctl, broken, rows(2), opset=5 if op == "TreeEnsemble" else 3)
    assert cause in error
    assert "culprit" in error


def test_a_negative_index_picks_no_feature(opctl):
    broken = node("ArrayFeatureExtractor", ["x", "x"])
    assert "an index is negative" in refusal(opctl, broken, np.int64([0, -1]))


def test_strings_are_listed_with_what_else_is_unsupported(opctl):
    nodes = [
        node("LinearClassifier", coefficients=numbers(8), classlabels_strings=["no", "yes"]),
        node("CategoryMapper"),
    ]
    file = opctl.write("model.onnx", model_of(nodes, {"x": rows(1)}).SerializeToString())
    error = opctl.error("infer", file)
    assert "unsupported operators" in error
    assert "ai.onnx.ml.CategoryMapper (opset 3), ai.onnx.ml.LinearClassifier of strings" in error
