"""JIT mode, in which torch_npu takes the aclop route of each op that has one."""

from functools import partial

from tests.sim.models import harness

case = partial(harness.case, jit=True)
launches = partial(harness.launches, jit=True)
