"""What an Ascend device is: its dtypes, formats and SoCs, and the environment that a call runs in."""
