from opspec.target.env import Env
from opspec.testing.harness.common.case_store import CaseStore


def test_cases_are_drawn_again_only_when_their_own_ops_code_changes(tmp_path):
    own, other = tmp_path / "own.py", tmp_path / "other.py"

    def cases(drawn):
        return CaseStore(tmp_path / "cases", [str(own)]).cases("own", [Env()], lambda: [drawn])

    own.write_text("LIMIT = 1")
    assert cases("first") == ["first"]
    other.write_text("LIMIT = 2")
    assert cases("second") == ["first"]
    own.write_text("LIMIT = 3")
    assert cases("third") == ["third"]
