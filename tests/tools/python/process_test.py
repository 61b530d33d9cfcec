"""Living in a process with other threads, signals and libraries."""

import importlib.util
import itertools
import os
import subprocess
import sys

import pytest
import tenon

# Unless it is cancelled, probe.spin fails after a minute.
INTERRUPT = """
import os, signal, sys, threading, tenon
tenon.load_plugin(sys.argv[1])
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job would ignore it.
x = tenon.zeros(1)
call = {call}

def interrupt():
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()

{setup}
try:
    interrupt()
    call(x)
except KeyboardInterrupt:
    print("stopped", tenon.sum(x + 1).item())
"""

PATIENT_HANDLER = """
def handler(*_):
    print("noted")
    signal.signal(signal.SIGINT, signal.default_int_handler)
    interrupt()
signal.signal(signal.SIGINT, handler)
"""

INTERRUPTED_PASS = """
import signal, sys, tenon
tenon.load_plugin(sys.argv[1])
signal.signal(signal.SIGINT, {handler})
x = tenon.asarray(3.0)
tenon.attach_grad(x)
with tenon.recording():
    y = tenon.test.interrupting(x * x)
try:
    tenon.backward(y)
except KeyboardInterrupt:
    print("stopped")
print(tenon.grad(x).item())
"""

# A daemon thread repeats one piece of work.
BUSY = """
import atexit, itertools, os, signal, sys, threading, time
atexit.register(lambda: {at_exit})
import numpy as np, tenon
tenon.load_plugin(sys.argv[1])
a, array = tenon.ones((300, 300)), np.ones(4, "f4")
weight = np.ones((16, 8, 3, 3), "f4")
graph = tenon.trace(lambda x: tenon.conv(x, weight, groups=2), x=("float32", (1, 16, "H", "W")))
convolve = tenon.compile(graph)
tenon.attach_grad(a)

def train():
    with tenon.recording():
        loss = tenon.sum(a * np.ones(300, "f4"))
    tenon.backward(loss)

def fail():
    try:
        tenon.add(array, array[:3])
    except tenon.Error:
        pass

started, served = threading.Event(), threading.Event()
def serve():
    started.set()
    for turn in itertools.count():
        {work}
        served.set()

threading.Thread(target=serve, daemon=True).start()
started.wait()
time.sleep(0.1)
"""

FORKS = """
for _ in range(50):
    if (child := os.fork()) == 0:
        signal.alarm(60)
        os._exit(convolve(np.ones((1, 16, 64, 64), "f4"))["output"][0, 0, 0, 0].item() != 72)
    assert os.waitpid(child, 0)[1] == 0
"""

FORK_TOO_SOON = """
if (child := os.fork()) == 0:
    signal.alarm(60)
    try:
        a + a
    except RuntimeError as error:
        sys.exit(0 if "forked during another thread's long call" in str(error) else 1)
    sys.exit(2)
assert os.waitpid(child, 0)[1] == 0
assert (a + a)[0, 0].item() == 2
"""

FORK_IN_A_JOB = """
import os, sys, tenon
tenon.collective.rank()
if (child := os.fork()) == 0:
    try:
        tenon.collective.all_reduce(1.0)
    except NotImplementedError as error:
        sys.exit(0 if "forked after MPI started" in str(error) else 1)
    sys.exit(2)
assert os.waitpid(child, 0)[1] == 0
assert tenon.collective.all_reduce(1.0).item() == 2
"""

USES = {
    "tenon": "assert tenon.compile(sys.argv[1])([[1., 2.]])['score'].item() == 9",
    "onnx": "onnx.checker.check_model(onnx.load(sys.argv[1]))",
    "onnxruntime": "import onnx; model = onnx.load(sys.argv[1]).SerializeToString(); "
    "assert onnxruntime.InferenceSession(model).run(['score'], {'features': [[1., 2.]]})[0] == 9",
    "torch": "assert torch.ones(2) @ torch.ones(2) == 2",
}


def run_script(script, *arguments):
    result = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, timeout=300
    )
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout.decode()


# The signal comes from another Python thread, which could not run if the call held the GIL.
@pytest.mark.parametrize(
    "call",
    [
        "tenon.probe.spin",
        "tenon.compile(tenon.probe.spin)",
        "tenon.Parameters().compile(tenon.probe.spin)",
    ],
)
def test_ctrl_c_stops_a_long_call(plugin_file, call):
    script = INTERRUPT.format(call=call, setup="")
    assert run_script(script, plugin_file("sdk_probe")) == "stopped 1.0\n"


# The work would take an hour or more. Later calls must find the kernels' libraries in order.
LONG_CALLS = """
import os, signal, threading, tenon
signal.signal(signal.SIGINT, signal.default_int_handler)
N = 10**6
def grouped(size):
    image, weight = tenon.ones((1, 64, size, size)), tenon.ones((64, 8, 5, 5))
    return tenon.conv(image, weight, groups=8)

grouped(8)
threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    {work}
except KeyboardInterrupt:
    print("stopped", grouped(9).min().item())
"""


@pytest.mark.parametrize(
    "work",
    [
        "while True: grouped(256)",
        "tenon.non_max_suppression(tenon.zeros((1, N, 4)), tenon.ones((1, 1, N)), N, 0.5)",
    ],
)
def test_ctrl_c_inside_a_kernel_leaves_later_calls_sound(work):
    assert run_script(LONG_CALLS.format(work=work)) == "stopped 200.0\n"


def test_a_call_goes_on_after_a_handler_that_raises_nothing(plugin_file):
    script = INTERRUPT.format(call="tenon.probe.spin", setup=PATIENT_HANDLER)
    assert run_script(script, plugin_file("sdk_probe")) == "noted\nstopped 1.0\n"


@pytest.mark.parametrize(
    ("handler", "output"),
    [
        ("signal.default_int_handler", "stopped\n0.0\n"),
        ("lambda *_: print('noted')", "noted\n6.0\n"),
    ],
)
def test_ctrl_c_stops_a_backward_pass_unless_the_program_handles_it(plugin_file, handler, output):
    script = INTERRUPTED_PASS.format(handler=handler)
    assert run_script(script, plugin_file("train_operators")) == output


@pytest.mark.parametrize(
    "work",
    [
        "a @ a",
        "a.copy()",
        "tenon.add(array, array)",
        "train()",
        "fail()",
        "tenon.probe.spin(array)",
        "tenon.Parameters().compile(lambda x: time.sleep(0.001))(1.0)",
        "tenon.stack(time.sleep(0.001) or a for _ in range(99))",
    ],
)
def test_python_exits_while_a_daemon_thread_is_in_a_call(plugin_file, work):
    script = BUSY.format(work=work, at_exit="print('done')")
    assert run_script(script, plugin_file("sdk_probe")) == "done\n"


def test_an_exit_handler_may_wait_for_a_daemon_threads_calls(plugin_file):
    at_exit = "print(all(served.clear() or served.wait(60) for _ in range(3)))"
    script = BUSY.format(work="a @ a", at_exit=at_exit)
    assert run_script(script, plugin_file("sdk_probe")) == "True\n"


def test_a_child_forked_during_another_threads_call_can_call(plugin_file):
    work = "convolve(np.ones((1, 16, 5 + turn % 40, 5 + turn % 37), 'f4'))"
    run_script(BUSY.format(work=work, at_exit=None) + FORKS, plugin_file("sdk_probe"))


def test_a_fork_gives_up_waiting_for_an_endless_call(plugin_file):
    script = BUSY.format(work="tenon.probe.spin(array)", at_exit=None) + FORK_TOO_SOON
    run_script(script, plugin_file("sdk_probe"))


def test_a_forked_child_leaves_mpi_to_its_parent():
    if not hasattr(tenon, "collective"):
        pytest.skip("Tenon was built without MPI")
    loopback = {
        "HYDRA_IFACE": "lo",
        "FI_PROVIDER": "tcp",
        "FI_TCP_IFACE": "lo",
        "UCX_TLS": "self,sm",
    }
    command = ["mpiexec", "-n", "2", sys.executable, "-c", FORK_IN_A_JOB]
    subprocess.run(command, env=os.environ | loopback, check=True, timeout=120)


def test_a_deferred_plugins_operators_are_attributes():
    script = "import tenon; print(tenon.mxnet.where([0., 1.], [1., 2.], [3., 4.]).tolist())"
    assert run_script(script) == "[3.0, 2.0]\n"


def test_a_memory_budget_is_set_before_first_use():
    script = (
        "import tenon\ntenon.configure(memory_budget=4096)\n"
        "try: tenon.zeros(2000)\nexcept MemoryError as error: print(error)"
    )
    assert "memory budget of 4096" in run_script(script)


ORDERS = [
    order for peer in USES if peer != "tenon" for order in itertools.permutations(["tenon", peer])
]


@pytest.mark.parametrize("order", ORDERS, ids=" then ".join)
def test_it_works_beside_a_peer_in_either_order(root, order):
    steps = [f"import {name}; {USES[name]}" for name in order * 2]
    if "torch" in order:
        if importlib.util.find_spec("torch") is None:
            pytest.skip("PyTorch takes gigabytes, so the pinned environment lacks it")
        steps.append(
            "t = torch.ones(2); torch.from_dlpack(tenon.asarray(t))[0] = 5; assert t[0] == 5"
        )
    run_script("\n".join(["import sys", *steps]), root / "tests/examples/host/model.onnxtxt")
