from opspec.target.env import Env
from opspec.testing.runner.schedule import Need, pack


def wish(name, missing, told, jit=False):
    return Need(name, Env(jit=jit, missing=frozenset(missing)), frozenset(told))


def test_ops_share_a_process_unless_one_would_notice():
    wishes = [
        wish("x plain", "", "AB"),
        wish("y plain", "", "BC"),
        wish("x without A", "A", "AB"),
        wish("y without B", "B", "BC"),
        wish("z without D", "D", "D"),
        wish("w without A", "A", "AD"),
        wish("x with JIT", "", "AB", jit=True),
    ]
    assert [("".join(sorted(group.env.missing)), group.members) for group in pack(wishes)] == [
        ("", ["x plain", "y plain"]),
        ("AD", ["x without A", "z without D"]),
        ("AB", ["y without B", "w without A"]),
        ("", ["x with JIT"]),
    ]
