"""What `opctl check` makes of operators such as authors write, sound and with one mistake each."""

import os
import shlex

import numpy as np
import pytest

PLUGIN = os.environ["AUTHORED_PLUGIN"]

# Each mistake, where it is, the property that it violates, and words of the message.
MISTAKES = {
    "rough_kernel": ("--op=exp", "replacement", "against the kernel that it replaces"),
    "unshifted_softmax": ("--op=softmax", "replacement", "instead of"),
    "peak_from_zero": ("--op=softmax", "replacement", "is nan instead of"),
    "long_rows": ("--op=softmax", "replacement", "instead of"),
    "flushed_tail": ("--op=exp", "replacement", "is 0. instead of"),
    "one_pass_variance": ("--op=layer_norm", "replacement", "instead of"),
    "rare_shapes": ("--op=matmul", "replacement", "instead of"),
    "declines_all": ("--op=matmul", "untested", "it declined every call"),
    "idle_dtype": ("--op=softmax", "untested", "no call came to it"),
    "ignored_strides": ("--op=softmax", "reads", "between an input's elements"),
    "low_priority": ("--op=exp", "choice", "is above -1"),
    "behind_prepared_kernel": ("--op=matmul", "choice", "plugin linalg took every call"),
    "misspelt_operator": ("--op=epx", "choice", "no plugin provides the operator 'epx'"),
    "misspelt_device": ("--op=exp", "choice", "no plugin provides the device 'CPU'"),
    "rule_name": ("--rewrite=log_softmax", "choice", "operator 'lgo'"),
    "rule_attribute": ("--rewrite=log_softmax", "rewrite", "instead of"),
    "rule_operand": ("--rewrite=relu", "rewrite", "with the rewrite"),
    "rule_consumer": ("--rewrite=relu", "rewrite", "instead of"),
    "rule_dtype": ("--rewrite=casts", "rewrite", "instead of"),
    "rule_rank": ("--rewrite=division", "rewrite", "with the rewrite"),
    "rule_equal_inputs": ("--rewrite=square", "rewrite", "instead of"),
    "rule_two_producers": ("--rewrite=sign", "rewrite", "instead of"),
    "rule_long_pattern": ("--rewrite=gelu", "rewrite", "instead of"),
    "static_scratch": ("--op=authored.gate", "races", "two threads call"),
    "member_scratch": ("--op=authored.nibble_product", "races", "two threads call"),
    "shared_workspace": ("--op=authored.nibble_product", "races", "workers of its loops"),
    "coarse_grain": ("--op=authored.block_mean", "races", "workers of its loops"),
    "shared_between_runs": ("--op=authored.run_peaks", "races", "workers of its loops"),
    "lazy_member": ("--op=authored.fade", "races", "make the first calls"),
    "unlocked_cache": ("--op=authored.fade", "races", "make the first calls"),
    "cache_key": ("--op=authored.fade", "history", "depends on the calls before it"),
    "racing_scatter": ("--op=authored.sample", "races", "the gradient of values"),
    "ordered_pieces": ("--op=authored.running_sum", "threads", "on several threads"),
    "assumed_constant": ("--op=authored.nibble_product", "kernel", "only a constant"),
    "kept_weight": ("--op=authored.nibble_product", "modes", "on a second call"),
    "short_key": ("--op=authored.nibble_product", "weights", "on the same weight as"),
    "packed_path": ("--op=authored.nibble_product", "modes", "but the first constant"),
    "packed_and_read": ("--op=authored.nibble_product", "weights", "though it has packed it"),
    "default_bound": ("--op=authored.voxelize", "inference", "a bound of 500"),
    "low_bound": ("--op=authored.voxelize", "inference", "a bound of 8"),
    "undeclared_state": ("--op=authored.smooth", "outputs", "it keeps state"),
    "unchecked_rank": ("--op=authored.voxelize", "reads", "the shape of input 'points'"),
    "unchecked_length": ("--op=authored.voxelize", "reads", "attribute 'sizes'"),
    "unequal_sizes": ("--op=authored.sample", "reads", "past the end of input 'weights'"),
    "decomposition_inputs": ("--op=authored.gate", "decomposition", "is given 3"),
    "decomposition_outputs": ("--op=authored.gate", "decomposition", "is asked for 3"),
    "decomposition_name": ("--op=authored.gate", "decomposition", "'sigmod'"),
    "gradient_inputs": ("--op=authored.sample", "gradient", "the gradient fails"),
    "overflow": ("--op=authored.gate", "decomposition", "instead of"),
    "false_joining": ("--op=authored.append", "joins", "end to end"),
}

# These lie in static memory, so that each try needs a process of its own.
NEED_CHILDREN = {"unlocked_cache", "cache_key"}


def results_of(report):
    return {result["name"]: result for result in report["operators"] + report["rewrites"]}


@pytest.fixture(scope="module")
def sound(session_opctl):
    return results_of(session_opctl.json("check", PLUGIN, "--graphs", 4000))


def test_nothing_sound_is_accused_and_most_cases_are_compared(sound):
    assert len(sound) == 24
    for name, result in sound.items():
        assert result["findings"] == []
        assert result["inconclusive"] <= result["cases"] / 4
        assert result["compared"] > (5 if name == "matmul" else 20) or name == "authored.smooth"


def test_a_guest_is_compared_only_where_it_runs(sound):
    softmax = sound["softmax"]
    assert softmax["elsewhere"] > 20
    assert softmax["compared"] <= softmax["cases"] - softmax["elsewhere"]
    assert softmax["passes"]["replacement"] > 20


def test_a_kernel_for_an_absent_device_is_not_ok(opctl):
    words = ["--op=softmax", "--option=mistake=absent_device", "--device=cpu", "--cases=0"]
    assert opctl("check", PLUGIN, *words).stdout.startswith("none  softmax")


def test_the_report_tells_whether_a_loop_was_split(sound):
    assert sound["authored.block_mean"]["split"] > 0
    assert sound["authored.fade"]["split"] == 0


@pytest.mark.parametrize(
    ("target", "case", "words"),
    [
        ("--rewrite=square", "x=input([1., 2.]), y=relu(sin(x)), y", "does not apply"),
        ("--op=matmul", "[[1.]], [[2.]]", "another plugin's kernel takes this call"),
    ],
)
def test_a_case_that_misses_its_target_is_no_pass(opctl, target, case, words):
    assert words in opctl("check", PLUGIN, target, "--case", case, status=1).stdout


def test_a_rewrite_that_the_search_misses_is_checked_on_a_given_graph(opctl):
    def repeated(name):
        return f"reshape(broadcast_to({name}, [1, 5, 2, 3, 4]), [1, 5, 6, 4])"

    case = (
        "q=input(resize([0.5, -1., 2., 0.25, 1.5], (1, 3, 6, 4))), "
        "k=input(resize([1., -0.5, 0.25, 2., -1., 0.75, 0.5], (1, 5, 2, 1, 4))), "
        "v=input(resize([1., 2., 3., 5., 8., 13., 21.], (1, 5, 2, 1, 4))), "
        "visible=input(resize([true, false, true, true], (1, 6, 3, 5))), "
        f"y=masked_attention(q, {repeated('k')}, {repeated('v')}, none, visible, -1e4), y"
    )
    report = opctl("check", "nn", "--rewrite=share_masked_heads", "--case", case).stdout
    assert "1 case, 1 compared" in report


def test_the_search_ends_for_a_rule_that_asks_about_each_axis(opctl):
    report = opctl("check", "quant", "--rewrite=quantized_conv_channels_last", "--cases=0").stdout
    assert "0 findings" in report


@pytest.mark.parametrize(
    ("op", "case"),
    [
        # On the edge of a cell, whose size cannot be moved downwards.
        *[
            ("authored.cells", f"[[{x}, 0.005]], sizes=[0.01, 0.01]")
            for x in (0.05, 0.09, 0.1, 0.15, 0.18)
        ],
        # The variance overflows, and the bias makes an ordinary number of that.
        ("layer_norm", "[0., 3e19, 0., -3e19], none, [1., 2., 3., 4.]"),
        # The mean of equal numbers is rounded.
        ("layer_norm", "resize([3.3333333], (19,))"),
        # So is that of two close ones, whose norm no nudge changes.
        ("layer_norm", "[3.0001, 3.0007002], epsilon=0."),
    ],
)
def test_rounding_and_overflow_are_not_blamed_on_a_kernel(opctl, op, case):
    (result,) = opctl.json("check", PLUGIN, "--op", op, "--case", case)["operators"]
    assert (result["findings"], result["cases"]) == ([], 1)


@pytest.mark.parametrize(
    ("op", "case"),
    [
        # A step is too large for any memory.
        ("onnx.settle_rows", f"resize([], (1, 0, 2, 0)), 2, [1], {2**63 - 1}"),
        # The length is invalid, but no kernel runs to see it.
        ("rnn", "resize([], (0, 1, 0)), resize([], (0, 0)), resize([], (0, 0)), none, none, [1]"),
    ],
)
def test_a_decomposition_may_fail_where_an_empty_result_needs_no_work(opctl, op, case):
    (result,) = opctl.json("check", "--all", "--op", op, "--case", case)["operators"]
    assert (result["findings"], result["cases"]) == ([], 1)


def test_clip_has_no_slope_between_equal_bounds(opctl):
    (result,) = opctl.json("check", "--all", "--op", "clip", "--case", "0., 0, 0")["operators"]
    assert (result["findings"], result["cases"]) == ([], 1)


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_found_and_its_command_replays_it(opctl, mistake):
    target, violated, words = MISTAKES[mistake]
    options = [target, "--option", f"mistake={mistake}", "--cases", 0]
    (result,) = results_of(opctl.json("check", PLUGIN, *options, status=1)).values()
    (finding,) = [one for one in result["findings"] if one["property"] == violated]
    assert words in finding["message"]

    if finding["case"]:
        replay = shlex.split(finding["replay"])[1:]
        replay += [] if mistake in NEED_CHILDREN else ["--in-process"]
        (again,) = results_of(opctl.json(*replay, status=1)).values()
        assert violated in [one["property"] for one in again["findings"]]


def test_a_crash_in_the_same_process_is_opctl_s_own(opctl, planted):
    words = ["check", planted, "--op", "planted.crash", "--case", "[[[1.]]]", "--in-process"]
    assert opctl.call(*words).returncode == -11


def test_describe_says_which_kernel_wins_and_why(opctl):
    def winner(*options):
        winners = opctl.json("describe", "exp", "--plugin", PLUGIN, *options)["winners"]
        (found,) = [w for w in winners if w["device"] == "cpu" and "float32" in w["dtypes"]]
        return found["plugin"], found["reason"]

    plugin, reason = winner()
    assert plugin == "authored"
    assert "ahead of plugin elementwise, as its priority 100 is above" in reason
    assert "rewrites leave its calls alone" in reason
    assert winner("--option", "mistake=low_priority")[0] == "elementwise"


@pytest.mark.parametrize(("option", "steps"), [("", 2), ("yielding", 1)])
def test_fusion_passes_a_kernel_over_only_if_it_yields(opctl, option, steps):
    model = opctl.text_model("m (float[4] x) => (float[4] y) { e = Exp (x) y = Abs (e) }")
    options = ["--plugin", PLUGIN, "--option", f"mistake={option}", "--profile", "--seconds", 0.01]
    assert len(opctl.json("bench", model, *options)["profile"]["steps"]) == steps


def test_convert_writes_an_operator_as_its_decomposition(opctl):
    model = opctl.text_model(
        '<ir_version: 9, opset_import: ["" : 18, "authored" : 1]>'
        "m (float[N, 4] x, bool c) => (float[N, 2] y, float[N, 2] z) { y = authored.gate (x)"
        "  z = If (c) <then_branch = a () => (float[N, 2] t) { t = authored.gate (x) },"
        "              else_branch = b () => (float[N, 2] e) { e = Neg (y) }> }"
    )
    opctl("convert", model, "plain.onnx", "--plugin", PLUGIN, "--decompose")
    assert b"authored" not in (opctl.folder / "plain.onnx").read_bytes()

    x = np.array([[1, 0, 2, 5], [-1, 3, 4, 1]], np.float32)
    expected = x[:, :2] / (1 + np.exp(-x[:, :2])) * x[:, 2:]
    for result in opctl.run("plain.onnx", {"x": x, "c": np.array(True)}):
        np.testing.assert_allclose(result, expected, rtol=1e-6)


def test_convert_names_an_operator_that_it_cannot_decompose(opctl):
    model = opctl.text_model(
        '<ir_version: 9, opset_import: ["" : 18, "authored" : 1]>'
        "m (float[2] x) => (float[2] y) { y = authored.smooth (x) }"
    )
    error = opctl.error("convert", model, "plain.onnx", "--plugin", PLUGIN, "--decompose")
    assert "'authored.smooth' has no decomposition" in error
    assert not (opctl.folder / "plain.onnx").exists()
