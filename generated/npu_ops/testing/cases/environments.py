"""The environments in which a contract may behave differently."""

from __future__ import annotations

from collections.abc import Iterable

from ...runtime.contracts.contract import Contract
from ...target.cann import cann_order
from ...target.env import Env
from ...target.socs import Soc


def hideable(contract: Contract) -> frozenset[str]:
    """The aclnn kernels that the op probes or launches."""
    launched = (kernel.name for kernel in contract.kernels if kernel.is_aclnn)
    return frozenset([*contract.probes, *launched])


def environments(contract: Contract, soc: Soc) -> list[Env]:
    """The SoC with JIT off and on, with the op's kernels present and hidden, and on each side of its CANN gates."""
    everything = hideable(contract)
    envs = [Env(soc, jit=jit, missing=missing) for missing in (frozenset[str](), everything) for jit in (False, True)]
    envs += [Env(soc, missing=frozenset([name])) for name in contract.probes]
    return list(dict.fromkeys([*envs, *_on_each_side_of_the_gates(contract, soc)]))


def last_before(gate: str, versions: Iterable[str]) -> list[str]:
    """The last of the versions that is older than the gate, if there is one."""
    return [version for version in versions if cann_order(version) < cann_order(gate)][-1:]


def _on_each_side_of_the_gates(contract: Contract, soc: Soc) -> list[Env]:
    gates = sorted(contract.cann_gates, key=cann_order)
    if not gates:
        return []
    # Each CANN version costs a test run an import of torch_npu, so ops share them where they can.
    versions = [Env().cann, *last_before(gates[0], ("7.0.0", "8.0.0")), *gates]
    sides: dict[tuple[bool, ...], Env] = {}
    for version in versions:
        env = Env(soc, cann=version)
        sides.setdefault(tuple(map(env.cann_at_least, gates)), env)
    return list(sides.values())
