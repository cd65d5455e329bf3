"""Random well-typed rules over the inputs of INPUTS."""

import re

INPUTS = {
    "x": "Tensor",
    "a": "int",
    "b": "int",
    "f": "float",
    "flag": "bool",
    "xs": "list[int]",
    "maybe": "int | None",
    "mode": "str",
    "ys": "list[int]",
    "order": "MemoryFormat",
}
# What the forms call, for the statements that no expression has.
LIBRARY = """\
STEP = 3
RATE = 0.1
WORD = "Fast"

def ends(xs: list[int]) -> tuple[int, int, bool]:
    return xs[0], xs[-1], len(xs) > 2

def spread(xs: list[int]) -> int:
    first, last, _ = ends(xs)
    return last - first

def in_chunks(xs: list[int], ys: list[int], size: int) -> list[int]:
    totals: list[int] = []
    for left, right in chunks(size, xs, ys):
        totals.append(sum(left) - len(right))
    return totals

def weighted(xs: list[int]) -> int:
    total = 0
    for position, item in enumerate(xs):
        require(item != 4, f"item {position} is 4", code=VALUE)
        total += position * item
    return total
"""
LEAVES = {
    "int": ["a", "b", "0", "1", "-1", "2", "-3", "70000", "x.ndim", "x.numel()", "value_or(maybe, 5)", "STEP"],
    "float": ["f", "0.5", "-2.0", "0.0", "RATE", "1e39"],
    "bool": ["flag", "True", "maybe is None", "soc in A2", "soc >= Ascend310B1", "soc not in [Ascend310P, A3]", "jit"],
    "list[int]": ["xs", "x.shape", "[3, -1]", "[a]", "x.strides", "x.dense_strides()"],
    "dtype": ["x.dtype", "float16", "bfloat16", "int8", "uint8", "int64", "bool", "float64", "complex64"],
    "str": ["mode", '"fast"', '"ex\\"act"', '""', '"Été快a"', "WORD"],
}
# I, F, B, L, D and S stand for a rule of each type. `#` and `$` are fresh loop variables.
FORMS = {
    "int": [
        *(
            "I + I",
            "I - I",
            "I * 70000",
            "I // I",
            "I % I",
            "-I",
            "abs(I)",
            "min(I, I)",
            "max(I, I, I)",
            "ceil_div(I, I)",
        ),
        *(
            "len(L)",
            "sum(L)",
            "prod(L[:2])",
            "min(L)",
            "max(L)",
            "L[I]",
            "x.shape[I]",
            "wrap_dim(I, I)",
            "int(F)",
            "int(B)",
        ),
        *("floor(F)", "ceil(F)", "itemsize(D)", "torch_code(D)", "acl_code(acl_dtype(D))", "I if B else I"),
        "maybe + I if maybe is not None else I",
    ],
    "float": ["F + I", "F - F", "F * F", "I / I", "F / F", "sqrt(F)", "abs(F)", "max(F, F)", "F if B else I"],
    "bool": [
        *(
            "I < I",
            "I <= a <= I",
            "F >= I",
            'F < float("inf") and float("-inf") < F',
            'F != float("nan")',
            "I != I",
            "L == L",
            "L != L",
            "D == D",
            "S == S",
            "S != S",
            "B == B",
            "not B",
        ),
        *(
            "B and B",
            "B or B",
            "B or B and B",
            "I in L",
            "I not in L",
            "a in [1, 2]",
            "b in [I, I]",
            "b in [I, *L]",
            "x.dtype in [half, D]",
        ),
        *(
            "any(# > I for # in L)",
            "all(I % # == 0 for # in L if B)",
            "can_cast(D, D)",
            "is_floating(D)",
            "is_integral(D)",
            "is_complex(D)",
            "is_bool(D)",
        ),
        "any([B, B])",
    ],
    "list[int]": [
        *(
            "L + L",
            "L[I:]",
            "L[:I]",
            "L[I:I]",
            "L[::-1]",
            "L[:3] * I % 4",
            "[I, *L, I]",
            "range(I % 9)",
            "range(a, b, I)",
        ),
        *(
            "[# * I for # in L]",
            "[# for # in L if # != I]",
            "[I // # for # in L if # > 0]",
            "sorted(L)",
            "replace(L, I, I)",
        ),
        *("L if B else L", "broadcast(L, L)"),
    ],
    "dtype": ["promote(D, D)", "D if B else D", "result_type(x, I)", "result_type(x, F)", "storage_dtype(D)"],
    "str": ["S if B else S"],
}
RARER_FORMS = {
    "int": [
        *("I & I", "I | I", "I ^ I", "I << I", "I >> I", "I << 61", "I + I & I", "float_bits(abs(F))"),
        *("len(S)", "S.find(S)", "x.stride(I)", "x.storage_offset", "given(maybe)", "format_code(x.format)"),
        *('{"fast": 1, "x": -2}[S]', "{0: 5, -1: 6, 2: 7}.get(I, I)", "{half: 2, int32: 4}[D]"),
        *("ends(L)[1]", "spread(L)", "weighted(L)"),
    ],
    "float": ["to_float32(F)", '{"fast": 0.5, "": 2}.get(S, F)', "replace([F, F], I, F)[0]"],
    "bool": [
        *("S.startswith(S)", "S.endswith(S)", "S in S", "S not in S", 'S in {"fast": 0, "x": 1}', "I & I == I"),
        *("x.is_contiguous()", "x.is_contiguous(order)", "x.is_dense()", "x.memory_format == order", "x.is_cpu"),
        *("options.deterministic", "options.conv_hf32", "{1: True, 2: False}[I]", "ends(L)[-1]"),
        "any(# < $ for #, $ in zip(xs, ys))",
    ],
    "list[int]": [
        *("[# * $ - I for #, $ in zip(xs, ys)]", "[# + $ for #, $ in enumerate(ys) if B]", "in_chunks(L, L, I)"),
        *("[sum(#) for # in chunks(2, ys)]", "strides_for(x.shape, order)", "strides_for(L, contiguous_format)"),
    ],
    "dtype": ["torch_dtype(abs(I) % 8)", "torch_dtype(-abs(I))", "{1: int8, 2: half}.get(I, D)"],
    "str": ["S.upper()", "S.lower()", '{0: "a", 1: "b"}.get(I, S)', "S.upper() if B else S"],
}
KINDS = dict(zip("IFBLDS", LEAVES, strict=True))


_SLOT = re.compile(r"\b[IFBLDS]\b")


def rule(random, kind, depth):
    if depth == 0 or random.random() < 0.15:
        return f"({random.choice(LEAVES[kind])})"
    return filled(random, random.choice(FORMS[kind] + RARER_FORMS[kind]), depth)


def filled(random, form, depth):
    """The form, with random rules of less depth in its slots."""
    form = form.replace("* I % 4", "* (I % 4)").replace("#", f"i{depth}").replace("$", f"j{depth}")
    return "(" + _SLOT.sub(lambda slot: rule(random, KINDS[slot[0]], depth - 1), form) + ")"
