import shlex

import pytest

# Each planted bug, the property that it violates, and words of the message.
BUGS = {
    "wrong_example": ("example", "y[1] is 4. instead of 5."),
    "rank_0": ("kernel", "axis -1"),
    "size_0": ("reads", "it reads past the end of input 'x'"),
    "size_1": ("outputs", "is never written"),
    "missing_dtype": ("coverage", "float16"),
    "strides": ("strides", "with dense inputs"),
    "absent_input": ("kernel", "input 1 is used"),
    "attribute_extreme": ("kernel", "overflows"),
    "unknown_rank": ("inference", "x of unknown rank, y is inferred to be float32 ()"),
    "symbolic_size": ("inference", "+ 1"),
    "open_output": ("hooks", "a hook is at fault"),
    "no_valid_input": ("untested", "no valid input"),
    "unwritten_tail": ("outputs", "is never written"),
    "overrun": ("bounds", "past the end"),
    "workspace_overrun": ("bounds", "past the end"),
    "changed_input": ("inputs", "changes input 'x'"),
    "stale_state": ("modes", "in compiled mode"),
    "in_place": ("fusion", "neighbours"),
    "threads": ("threads", "on several threads"),
    "decomposition": ("decomposition", "against the decomposition"),
    "device": ("devices", "on annex"),
    "gradient_shape": ("gradient", "has shape (1,) instead of ()"),
    "gradient_value": ("slopes", "finite differences"),
    "crash": ("crash", "Segmentation fault"),
    "exit": ("crash", "ends the process"),
    "hang": ("hang", "does not end within 2 s"),
}


def finding_for(report, bug):
    findings = {finding["property"]: finding for finding in report[bug]["findings"]}
    return findings[BUGS[bug][0]]


def test_exactly_the_planted_operators_fail(planted_report):
    assert {name for name, op in planted_report.items() if op["findings"]} == set(BUGS)


@pytest.mark.parametrize("bug", BUGS)
def test_a_bug_is_named_and_its_command_replays_it(opctl, planted_report, bug):
    finding = finding_for(planted_report, bug)
    assert BUGS[bug][1] in finding["message"]

    program, *words = shlex.split(finding["replay"])
    assert program == "opctl"
    (replayed,) = opctl.json(*words, status=1)["operators"]
    assert finding["property"] in [again["property"] for again in replayed["findings"]]
    assert replayed["cases"] <= 1


@pytest.mark.parametrize(
    ("bug", "smallest"),
    [
        ("size_0", "[]"),
        ("unknown_rank", "[]"),
        ("missing_dtype", "float16(1.)"),
        ("crash", "[[[1.]]]"),
        ("workspace_overrun", "resize([1.], (17,))"),
    ],
)
def test_a_finding_is_shrunk(planted_report, bug, smallest):
    assert finding_for(planted_report, bug)["case"].replace("0.", "1.") == smallest


def test_a_sound_operator_meets_every_property(planted_report):
    sound = planted_report["sound"]
    properties = {"kernel", "outputs", "inference", "strides", "threads", "decomposition"}
    properties |= {"modes", "fusion", "devices", "gradient", "slopes", "reads", "races"}
    assert set(sound["passes"]) == properties
    assert sound["cases"] == sound["passes"]["kernel"] > 50


def test_inputs_are_found_without_an_example(planted_report):
    assert planted_report["sound_without_example"]["cases"] > 50


def test_the_report_counts_cases_and_gives_the_replay(opctl, planted):
    words = ["check", planted, "--op", "planted.sound", "--op", "planted.size_0"]
    cases = [op["cases"] for op in opctl.json(*words, status=1)["operators"]]

    result = opctl(*words, status=1)
    assert result.stdout.startswith(f"FAIL  planted.size_0  {cases[0]} cases\n")
    assert f'opctl check {planted} --op planted.size_0 --case "[]"\n' in result.stdout
    assert result.stdout.endswith(f"\n2 operators, {sum(cases)} cases, 1 finding\n")
    assert result.stderr == "error: 1 operator failed the check\n"


def test_a_case_that_the_hooks_reject_is_no_pass(opctl):
    result = opctl("check", "layout", "--op", "stack", "--case", "[1.], [1., 2.]", status=1)
    assert "the hooks reject this call" in result.stdout


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([], 2, "either plugins or --all"),
        (["layout", "--case", "1."], 2, "one --op"),
        (["layuot"], 1, "did you mean 'layout'?"),
        (["missing.so"], 1, "missing.so"),
        (["layout", "--op", "stak"], 1, "did you mean 'stack'?"),
        (["layout", "--device", "abacus"], 1, "abacus"),
        (["layout", "--op", "stack", "--case", "[1., 2."], 1, "unpaired"),
        (["layout", "--op", "stack", "--case", "1., axsi=0"], 1, "did you mean 'axis'?"),
    ],
)
def test_a_wrong_request_is_one_error(opctl, words, status, message):
    assert message in opctl.error("check", *words, status=status)
