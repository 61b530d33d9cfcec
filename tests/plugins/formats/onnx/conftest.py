from pathlib import Path

import pytest

NEEDED_FLAGS = {
    "baseline": set(),
    "avx2": {"avx2"},
    "avx_vnni": {"avx_vnni"},
    "avx512": {"avx512bw", "avx512vl"},
    "avx512_vnni": {"avx512_vnni"},
}
FLAGS = set(Path("/proc/cpuinfo").read_text().split())


@pytest.fixture(params=[name for name, flags in NEEDED_FLAGS.items() if flags <= FLAGS])
def instructions(request):
    """The options for each of the quantised kernels' paths that this processor has."""
    return ["--option", f"quant.instructions={request.param}"]
