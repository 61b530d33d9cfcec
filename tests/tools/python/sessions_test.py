"""Sessions, and what else a host in Python needs to stay in charge of a function."""

import copy

import numpy as np
import pytest
import tenon
from numpy.testing import assert_array_equal


def recall(rows, past):
    present = tenon.concat([past, rows])
    return {"total": tenon.sum(present), "present": present}


@pytest.fixture
def model():
    graph = tenon.trace(recall, rows=(tenon.float32, ("new",)), past=(tenon.float32, ("old",)))
    return tenon.compile(graph, state={"past": "present"}, plan_cache_size=2)


def test_a_session_takes_its_other_inputs_in_any_way(model):
    session = model.session()
    assert repr(session) == "<Session rows: float32 (new,) -> total: float32 ()>"
    assert list(session([1.0, 2.0])) == ["total"]
    assert session(rows=[10.0])["total"].item() == 13
    assert session({"rows": [100.0]})["total"].item() == 113
    assert session.length == 4


@pytest.mark.parametrize("duplicate", [tenon.Session.copy, copy.copy, copy.deepcopy])
def test_a_copy_is_cut_back_on_its_own(model, duplicate):
    session = model.session()
    session([1.0, 2.0, 3.0])
    other = duplicate(session)
    other.truncate(1)
    other([7.0])
    assert_array_equal(other.state()["past"], [1, 7])
    assert_array_equal(session.state()["past"], [1, 2, 3])


def test_state_is_set_by_copying_and_reset(model):
    session, given = model.session(), np.float32([5, 6])
    session.set_state({"past": given})
    given[:] = 0
    assert session([1.0])["total"].item() == 12
    session.reset()
    assert session([1.0])["total"].item() == 1


def test_a_call_past_its_timeout_leaves_the_state(model):
    session = model.session()
    session([1.0], timeout=float("inf"))
    with pytest.raises(tenon.CancelledError, match="deadline"):
        session([2.0], timeout=0)
    assert session([4.0], timeout=60)["total"].item() == 5


def test_an_output_is_written_into_the_callers_array(model):
    total = np.zeros((), np.float32)
    model(rows=[1.0], past=[2.0], outputs={"total": total})
    assert total == 3
    for unshareable in (0.0, np.zeros((), ">f4")):
        with pytest.raises(tenon.InvalidInputError, match="cannot be shared"):
            model(rows=[1.0], past=[2.0], outputs={"total": unshareable})


def test_an_input_keeps_a_name_that_an_option_has():
    graph = tenon.trace(lambda timeout: timeout + 1, timeout=(tenon.float32, ()))
    assert tenon.compile(graph)(timeout=0.0)["output"].item() == 1


def test_plans_are_made_ahead_bounded_and_dropped(model):
    model.warm(rows=(1,), past=np.zeros(3, np.float32))
    model([1.0], [1.0, 2.0, 3.0])
    assert model.cached_plan_count == 1
    for length in (4, 5):
        model.session().warm(rows=length)
    assert model.cached_plan_count == 2
    model.trim()
    tenon.trim()
    assert model.cached_plan_count == 0


def test_a_pair_that_does_not_fit_is_refused_when_compiling(model):
    with pytest.raises(tenon.InvalidInputError, match=r"output 'total' cannot be .* input 'past'"):
        tenon.compile(model.graph, state={"past": "total"})
