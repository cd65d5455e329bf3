"""Forms and cases for tests of the harness that need no generated package."""

from types import SimpleNamespace

from opspec.runtime.contracts.calls import parse_call
from opspec.runtime.contracts.contract import Contract
from opspec.runtime.contracts.kernel import Kernel, Param
from opspec.runtime.contracts.kinds import Role
from opspec.runtime.contracts.open_domain import OpenDomain
from opspec.runtime.contracts.signature import Input
from opspec.target.env import Env
from opspec.testing.cases.case import Case, is_admitted
from opspec.testing.harness.common.form import FormUnderTest

NEG = Kernel("aclnnNeg", (Param("self"), Param("out", role=Role.OUT)))
SELF = Input("self", "Tensor")


def open_form(name, schema, **fields):
    """One of ATen's ops, as if its spec said `domain: kernels` and `reference: kernels`."""
    contract = Contract(name, name + schema, draw=None, vendor="aten", open_domain=OpenDomain(), **fields)
    form = FormUnderTest(name, follows_kernels=True)
    vars(form)["op"] = SimpleNamespace(contract=contract, reference=None)
    return form


def case_of(form, call, **env):
    args = tuple(parse_call(form.contract, call))
    return Case(Env(**env), args, valid=is_admitted(form.contract.plan(Env(**env), *args)))
