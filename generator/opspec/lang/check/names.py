"""Names that would not survive being written into C++ and Python."""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterator, Mapping

from opspec.diagnostics import Finding, Severity, Span, fault

# C++'s keywords, and lower-case macros of the headers that generated code includes.
_CPP = frozenset(
    """alignas alignof and_eq asm auto bitand bitor bool case catch char char8_t char16_t char32_t compl concept const
    consteval constexpr constinit const_cast co_await co_return co_yield decltype default delete do double dynamic_cast
    enum explicit export extern false float friend goto inline int long mutable namespace new noexcept not_eq nullptr
    operator or_eq private protected public register reinterpret_cast requires short signed sizeof static static_assert
    static_cast struct switch template this thread_local throw true typedef typeid typename typeof union unsigned using
    virtual void volatile wchar_t xor xor_eq errno linux unix stdin stdout stderr offsetof string h_errno st_atime
    st_mtime st_ctime sa_handler si_pid alloca assert_perror issubnormal math_errhandling strdupa strndupa timeradd
    timerclear timercmp timerisset timersub va_arg va_copy va_end va_start L_ctermid L_cuserid L_tmpnam P_tmpdir
    MaxTypeIndex NPUStatus NpuSysStatus _rdpmc _rdtsc _rdtscp _xabort _cvtss_sh
    _bit_scan_forward _bit_scan_reverse""".split()  # noqa: SIM905
)
# Names that generated code, or the body of the vendor's EXEC_NPU_CMD, has for itself.
_TAKEN = frozenset(
    """env run pick rules ops aclop soc jit cann torch_version torch math reference tuple needs Tensor F opspec op_rules
    npu_preparation acl_stream workspace_size workspace_addr workspace_tensor workspace_status executor executor_addr
    snapshot converted_params copied_params acl_call hit_cache call keyset gradient_of get_env Contract Difference Env
    Input Kernel Number Output Param Pick Run TensorWrapper IsGteCANNVersion GetOpApiFuncAddr
    check_aclnn_kernel_available formatErrorCode aclDataType all_results_ NoneType Ellipsis ConvertToOpApiFunc
    ConvertTypes ConvertTypesV2 CopyTypesV2 GetOpApiLibName InitHugeMemThreadLocal OpApiFunc ReleaseConvertTypes
    ReleaseHugeMem UnInitCacheThreadLocal UnInitHugeMemThreadLocal aclOpExecutor hit_cache_v2 initMemFunc opApiFunc
    opspec_kernel releaseMemFunc unInitMemFunc rules_on_sizes
    FromSteps OutputList OutputNumber hand_written_steps""".split()  # noqa: SIM905
)
_MACRO = re.compile(
    r"[A-Z][A-Z0-9_]{2,}|M_\w+|_[A-Z]\w*|\w*__\w*|u?int\d+_t|size_t"
    r"|Py[A-Z_]\w*|(SYS|C10|TORCH)_\w+|(PRI|SCN)[dioux]\w+|hto[bl]e\d+|[bl]e\d+toh|pthread_cleanup_\w+"
    r"|_mm\d*_\w+|_k[a-z]+_mask\d+|_popcnt\d+|_bswap\d*|_l?rotw?[lr]|_m_p\w+|_tile_(dp|load|stored|stream|zero|int8)\w*"
)
_OPS_TAKEN = {
    "name": "`torch.ops` has an attribute of that name",
    "_dir": "`torch.ops` has an attribute of that name",
    "functions": "a folder among the contracts has that name",
}
_CONTRACT_MODULES = frozenset({"__init__", "_tensor"})
# ATen names these ops after Python's operators, and calls an input `from`. No other such name is allowed.
_OPERATOR = re.compile(r"__i?(and|or|xor|lshift|rshift)__")
_RESPELLED_INPUTS = {"from": "from_"}
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,99}")


def why_not(name: str) -> str | None:
    """The reason why a spec cannot use this name, if there is one."""
    if not _NAME.fullmatch(name) or not name.strip("_"):
        return "a name is up to 100 ASCII letters, digits and underscores, and does not start with a digit"
    if keyword.iskeyword(name):
        return "it is a Python keyword"
    if name in _CPP or _MACRO.fullmatch(name):
        return "C++ reserves it, or a macro may have it"
    if name in _TAKEN or name.startswith(("aclnn", "aclop_")):
        return "generated code uses it"
    return None


def check_name(name: str, span: Span) -> str:
    """Gives the name back, or raises a `Fault` that suggests another."""
    if reason := why_not(name):
        other = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")
        if other and why_not(other):
            other += "_value"
        hint = f"rename it, say to `{other}`" if why_not(other) is None else "rename it"
        raise fault("bad-name", f"`{name}` cannot be a name: {reason}", span, hint)
    return name


def name_in_rules(schema_name: str) -> str:
    """What rules and code call an input, which cannot be a keyword of Python's."""
    return _RESPELLED_INPUTS.get(schema_name, schema_name)


def why_not_an_op(name: str) -> str | None:
    """An op also names files, whose letter case does not count on macOS and Windows."""
    if name.lower() in _CONTRACT_MODULES:
        return "a module among the contracts has that name"
    if _OPERATOR.fullmatch(name):
        return None
    return why_not(name) or _OPS_TAKEN.get(name.lower())


def check_op_name(name: str, span: Span) -> None:
    if reason := why_not_an_op(name):
        check_name(name, span)  # which suggests another
        raise fault("bad-name", f"`{name}` cannot be an op's name: {reason}", span, "rename it")


def case_clashes(places: Mapping[str, Span]) -> Iterator[Finding]:
    """Warns of names whose files would be one file in a checkout on macOS or Windows."""
    first: dict[str, str] = {}
    for name, span in places.items():
        if (other := first.setdefault(name.lower(), name)) != name:
            message = f"`{name}` and `{other}` differ only in letter case, so their files would clash"
            yield Finding("case-clash", message, span, f"rename one; the other is at {places[other]}", Severity.WARNING)
        elif name.lower() == "readme":
            yield Finding(
                "case-clash", f"the page of `{name}` would clash with README.md", span, "rename it", Severity.WARNING
            )
