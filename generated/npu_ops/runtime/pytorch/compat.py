"""All that differs between the releases of torch. The extension's compat.h is the same for C++."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._subclasses.functional_tensor import FunctionalTensorMode
from torch.utils._pytree import tree_any_only

from ..contracts.kinds import FormKind
from .namespace import DEFINED
from .values import find_overload

_MAJOR, _MINOR, *_ = torch.__version__.split(".")
RELEASE = (int(_MAJOR), int(_MINOR))
if RELEASE < (2, 7):
    raise ImportError(f"these ops need torch 2.7.1 or newer, and this is torch {torch.__version__}")

# Pairs of 4-bit floats, to which torch converts nothing. torch 2.7 has no such dtype.
FLOAT4_PAIRS: torch.dtype | None = getattr(torch, "float4_e2m1fn_x2", None)


def _any_requires_grad(*args: Any, **kwargs: Any) -> bool:
    return tree_any_only(torch.Tensor, lambda tensor: tensor.requires_grad, (args, kwargs))


any_requires_grad: Callable[..., bool] = getattr(torch._C, "_any_requires_grad", _any_requires_grad)


def variant_tags(kind: FormKind) -> list[torch.Tag]:
    """The tag of an `out=` or in-place variant, where torch has one."""
    return [getattr(torch.Tag, kind)] if RELEASE >= (2, 13) else []


def make_variant_traceable(library: torch.library.Library, op: Any, define: Callable[[str], str]) -> None:
    """Without those tags, torch cannot functionalize an op that returns what it writes to.

    So it is handed `NAME__writing` instead, a hidden op that does the same and returns nothing.
    """
    schema = op._schema
    if RELEASE >= (2, 13) or not any(result.alias_info for result in schema.returns):
        return
    overload_and_arguments, _, _ = str(schema).removeprefix(schema.name).rpartition(" -> ")
    namespace, _, name = schema.name.partition("::")
    hidden_name = define(f"{name}__writing{overload_and_arguments} -> ()")
    hidden = find_overload(namespace, hidden_name)
    names = [argument.name for argument in schema.arguments]
    by_alias = {frozenset(each.alias_info.before_set): each.name for each in schema.arguments if each.alias_info}
    returned = [by_alias[frozenset(result.alias_info.before_set)] for result in schema.returns]

    def write(*args: Any, **kwargs: Any) -> None:
        op(*args, **kwargs)

    def functionalize(mode: Any, _op: Any, _types: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        with mode:
            hidden(*args, **kwargs)
        given = dict(zip(names, args, strict=False)) | kwargs
        targets = tuple(given[name] for name in returned)
        return targets[0] if len(targets) == 1 else targets

    library.impl(hidden_name, write, "CompositeExplicitAutograd")  # type: ignore[no-untyped-call]
    torch.library.register_fake(hidden, write, lib=library)
    torch.library.register_torch_dispatch(op, FunctionalTensorMode, functionalize, lib=library)


@functools.cache
def hide_out_variants() -> None:
    """Keeps Inductor from replacing a call of one of the package's ops with a call of its out= variant.

    It does that wherever it finds the `out` tag, which the variant needs in order to be traced itself. The replacement
    fails for symbolic sizes and for a target that is not named `out`, and passes all tensors before any number.
    """
    if RELEASE < (2, 13):
        return
    from torch._library import _out_variant

    to_out_variant = _out_variant.to_out_variant

    def unless_ours(op: Any) -> Any:
        return None if op.name() in DEFINED else to_out_variant(op)

    _out_variant.to_out_variant = unless_ours


def hidden_from_dynamo(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """Where a graph breaks at an op, Dynamo traces its Python kernel, and older releases fail in a contract."""
    if RELEASE >= (2, 13):
        return kernel
    untraced = torch._compile._disable_dynamo(kernel)

    def run(*args: Any, **kwargs: Any) -> Any:
        # `untraced` would import Dynamo, which takes seconds.
        return (untraced if "torch._dynamo" in sys.modules else kernel)(*args, **kwargs)

    return run


def keep_calls(library: torch.library.Library, op: Any) -> None:
    """Tells compilers that the op has an effect, so that they keep a call whose results nothing reads."""
    if RELEASE >= (2, 10):
        library._register_effectful_op(op.name(), torch._library.effects.EffectType.ORDERED)
    else:
        from torch._higher_order_ops import effects

        effects._register_effectful_op(op, vars(effects)["_EffectType"].ORDERED)


def replace_fake(op: Any, fake: Callable[..., Any]) -> None:
    """Registers a fake for an op that may have one, or a Meta kernel, already."""
    if RELEASE >= (2, 8):
        torch.library.register_fake(op, fake, allow_override=True)
        return
    # The table that FakeTensorMode reads. `register_fake` refuses to write to it a second time.
    holder: Any = torch._library.simple_registry.singleton.find(op.name()).fake_impl
    holder.kernel = torch._library.utils.Kernel(fake, __file__)
    namespace, _, name = op.name().partition("::")
    torch.library._impls.discard(f"{namespace}/{name}/Meta")
    torch.library.impl(op.name(), "Meta", fake)


@functools.cache
def respect_saved_nodes() -> None:
    """Under a tight `activation_memory_budget`, torch 2.7 recomputes even a call that is marked as one to save."""
    if RELEASE >= (2, 9):
        return
    from torch._functorch import partitioners
    from torch.utils._ordered_set import OrderedSet
    from torch.utils.checkpoint import CheckpointPolicy

    solve_min_cut = partitioners.solve_min_cut

    def solve(graph: Any, node_info: Any, options: Any, dont_ban: Any = None) -> Any:
        unmarked = (node for node in dont_ban or () if node.meta.get("recompute") != CheckpointPolicy.MUST_SAVE)
        return solve_min_cut(graph, node_info, options, OrderedSet(unmarked))

    partitioners.solve_min_cut = solve  # type: ignore[assignment]


def guard_or_false(condition: Any) -> bool:
    """Guards on a symbolic condition, or gives False if it depends on data."""
    from torch.fx.experimental import symbolic_shapes

    if RELEASE >= (2, 8):
        return symbolic_shapes.guard_or_false(condition)
    try:
        return bool(condition)
    except symbolic_shapes.GuardOnDataDependentSymNode:
        return False


def is_thread_flag_set(key: str) -> bool:
    return torch._C._is_key_in_tls(key) and bool(torch._C._get_obj_in_tls(key))


def set_thread_flag(key: str, on: bool) -> None:
    """The flag is part of the state that torch hands to autograd's threads. compat.h reads it too."""
    if not on and RELEASE >= (2, 13):
        torch._C._remove_obj_from_tls(key)
    else:
        torch._C._stash_obj_in_tls(key, on)
