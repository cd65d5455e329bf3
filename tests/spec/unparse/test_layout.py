"""Long text is folded, and reads back as it was."""

import pytest
import yaml

from opspec.spec.unparse.layout import WIDTH, Prose, Remark, document

CHOICE = " else ".join(f"size_{n} if mode == 'mode {n}' and flag_{n}" for n in range(7)) + " else 0"
CALL = f"ops.my_grad({', '.join(f'argument_{n}' for n in range(20))})"


@pytest.mark.parametrize(
    "text",
    [
        CHOICE,
        CALL,
        f"[{CHOICE}]",
        f"[{CHOICE}]".replace("'", '"'),
        " - ".join(["a_long_name"] * 30),
        Prose('it isn\'t: "right" \\ # at  all ' * 12),
        Prose("--- plain - words ... " * 12 + "end"),
    ],
)
@pytest.mark.parametrize("key", ["shape", ", ".join(f"input_{n}" for n in range(11))])
def test_folded_text_fits_and_reads_back(key, text):
    fields = {"outer": {key: text}, "items": [text]}
    written = document(fields)
    assert max(map(len, written.splitlines())) <= WIDTH
    assert yaml.safe_load(written) == fields


def test_a_rule_is_folded_where_it_binds_least():
    _, *rest = document({"shape": CHOICE}).splitlines()
    assert rest and all(line.startswith("  else ") for line in rest)


def test_text_with_a_comment_stays_on_its_line():
    assert document({"params": Remark(CALL, "TODO")}) == f"params: {CALL}  # TODO\n"


def test_a_long_comment_is_wrapped():
    assert document({}, ["word " * 30 + "end"]) == f"#{' word' * 23}\n#{' word' * 7} end\n"
