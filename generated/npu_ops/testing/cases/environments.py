"""The environments in which a contract may behave differently."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ...runtime.contracts.contract import Contract
from ...target.cann import cann_order
from ...target.env import Env
from ...target.socs import Soc

# torch_npu also captures on the 310P, where many ops have only aclop kernels.
CAPTURING_FAMILIES = ("A2", "A3", "Ascend950")


def hideable(contract: Contract) -> frozenset[str]:
    """The aclnn kernels that the op probes or launches."""
    launched = (kernel.name for kernel in contract.kernels if kernel.is_aclnn)
    return frozenset([*contract.probes, *launched])


def environments(contract: Contract, soc: Soc) -> list[Env]:
    """The SoC with JIT off and on, with the op's kernels present and hidden, on each side of its CANN gates, and
    with each option that it reads the other way.
    """
    everything = hideable(contract)
    envs = [Env(soc, jit=jit, missing=missing) for missing in (frozenset[str](), everything) for jit in (False, True)]
    envs += [Env(soc, missing=frozenset([name])) for name in contract.probes]
    envs += with_each_option_switched(Env(soc), contract.options)
    return list(dict.fromkeys([*envs, *_on_each_side_of_the_gates(contract, soc)]))


def with_each_option_switched(usual: Env, options: Iterable[str]) -> list[Env]:
    """Those that the SoC cannot switch are left out."""
    switched = {name: replace(usual, options=usual.options ^ {name}) for name in sorted(options)}
    if usual.family not in CAPTURING_FAMILIES or usual.jit:
        switched.pop("capturing", None)
    return [env for name, env in switched.items() if env.has_option(name) != usual.has_option(name)]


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
