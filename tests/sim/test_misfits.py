import pytest

from opspec.sim.arguments import bind_call
from opspec.sim.known import KnownKernels
from opspec.sim.misfits import misfits
from opspec.sim.records import RecordedLaunch, ScalarArg, TensorArg

X = TensorArg(64, 0, (2,), (1,), "float32", "ND")


@pytest.mark.parametrize(
    ("kernel", "args", "summaries"),
    [
        ("aclnnAbs", [X, X], []),
        ("aclnnAbs", [X, 1, X], ["aclnnAbs gets 3 arguments, but takes 2"]),
        ("aclnnAbs", [ScalarArg(1, "int64"), X], ["aclnnAbs gets a Scalar for self, which is of type Tensor"]),
        ("aclnnAbs", [None, X], ["aclnnAbs gets null for self"]),
        ("aclnnCat", [(X, X), 0, X], []),
        (
            "aclnnCat",
            [(1,), 0, X],
            ["aclnnCat gets a list that holds an integer for tensors, which is of type Tensor[]"],
        ),
        ("aclnnOfNoTable", [X], []),
    ],
)
def test_a_launch_is_held_to_the_table(kernel, args, summaries):
    launch = RecordedLaunch(kernel, {f"arg{index}": value for index, value in enumerate(args)})
    assert [misfit.summary for misfit in misfits(launch, None)] == summaries


def test_a_launch_that_the_stand_in_could_not_read_to_its_end_has_another_count():
    sent = {"kind": "aclnn", "name": "aclnnAbs", "arguments": [None, None], "complete": False}
    call = bind_call(sent, KnownKernels(None).get("aclnnAbs"))
    (misfit,) = misfits(RecordedLaunch(call.name, call.args, call.fault), None)
    assert misfit.summary == "aclnnAbs does not get the 2 arguments that it takes"
