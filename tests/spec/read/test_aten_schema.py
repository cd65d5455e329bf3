from torchgen.model import FunctionSchema

from opspec.spec.read.aten_schema import AtenSchema
from opspec.spec.read.aten_table import aten_entries, aten_names


def declared(each):
    default = getattr(each, "default", None)
    return each.name or "", str(each.type), default, each.annotation is not None, each.is_write


def fields(declarations):
    return [(each.name, each.type, each.default, each.is_alias, each.is_write) for each in declarations]


def test_every_schema_is_read_as_torchgen_reads_it():
    texts = [entry.schema for name in aten_names() for entry in aten_entries(name)]
    assert len(texts) > 2000
    for text in texts:
        ours, theirs = AtenSchema.parse(text), FunctionSchema.parse(text)
        assert (ours.name, ours.op, ours.base_name) == (str(theirs.name), str(theirs.name.name), theirs.name.name.base)
        assert fields(ours.positional) == list(map(declared, theirs.arguments.flat_positional))
        assert fields(ours.keywords) == list(map(declared, (*theirs.arguments.flat_kwarg_only, *theirs.arguments.out)))
        assert fields(ours.out) == list(map(declared, theirs.arguments.out))
        assert fields(ours.returns) == list(map(declared, theirs.returns))
        assert ours.has_tensor_options == (theirs.arguments.tensor_options is not None), text
