"""Random well-typed rules over the inputs of INPUTS."""

INPUTS = {
    "x": "Tensor",
    "a": "int",
    "b": "int",
    "f": "float",
    "flag": "bool",
    "xs": "list[int]",
    "maybe": "int | None",
    "mode": "str",
}
LEAVES = {
    "int": ["a", "b", "0", "1", "-1", "2", "-3", "70000", "x.ndim", "x.numel()", "value_or(maybe, 5)"],
    "float": ["f", "0.5", "-2.0", "0.0"],
    "bool": ["flag", "True", "maybe is None", "soc in A2", "soc >= Ascend310B1", "soc not in [Ascend310P, A3]", "jit"],
    "list[int]": ["xs", "x.shape", "[3, -1]", "[a]"],
    "dtype": ["x.dtype", "float16", "bfloat16", "int8", "uint8", "int64", "bool", "float64", "complex64"],
    "str": ["mode", '"fast"', '"ex\\"act"'],
}
# I, F, B, L, D and S stand for a rule of each type. `#` is a fresh loop variable.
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
KINDS = dict(zip("IFBLDS", LEAVES, strict=True))


def rule(random, kind, depth):
    if depth == 0 or random.random() < 0.15:
        return f"({random.choice(LEAVES[kind])})"
    form = random.choice(FORMS[kind]).replace("* I % 4", "* (I % 4)").replace("#", f"i{depth}")
    return "(" + "".join(rule(random, KINDS[char], depth - 1) if char in KINDS else char for char in form) + ")"
