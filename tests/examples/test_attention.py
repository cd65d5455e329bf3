def test_attention_on_the_device(run, needs_device):
    assert " passed" in run("tests/examples/programs/attention.py", sim=["--soc", "A2"])
