import json

COMPILE = "tests/examples/programs/compile_block.py"
MATCHED = "batch 5 matches\nbatch 7 matches\n"


def test_training_through_the_extension_gives_the_losses_of_the_cpu(run, needs_device, tmp_path):
    trace = tmp_path / "launches.json"
    _, *rows, verdict = run(
        "examples/train_block.py", sim=["--trace-format", "json", "--trace-file", trace]
    ).splitlines()
    assert verdict == "The losses match."
    losses = [float(row.split()[2]) for row in rows]
    assert losses[-1] < 0.8 * losses[0]
    launched = {json.loads(line)["kernel"] for line in trace.read_text().splitlines()}
    assert launched >= {"aclnnDeepNorm", "aclnnAddLayerNorm", "aclnnRotaryPositionEmbeddingV2"}
    assert launched >= {"aclnnDeepNormGrad", "aclnnAddLayerNormGrad", "aclnnRotaryPositionEmbeddingGrad"}


def test_one_compiled_graph_matches_eager_on_the_cpu(run):
    assert run(COMPILE, "cpu", "inductor") == MATCHED


def test_one_compiled_graph_matches_eager_on_the_simulator(run, needs_device):
    assert run(COMPILE, "npu", "aot_eager", sim=[]) == MATCHED
