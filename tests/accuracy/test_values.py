"""Every case, in each float dtype and mode, on each pattern of inputs."""

import pytest
from cases import CASES
from harness.formats import FORMATS


@pytest.mark.parametrize("case", CASES, ids=str)
def test_each_element_is_as_right_as_its_conditioning_allows(case):
    complaints = [f"{format.name} {each}" for format in FORMATS for each in case.complaints(format)]
    if complaints:
        pytest.fail("\n".join(complaints), pytrace=False)
