"""A program: has PyTorch's generator write the autograd nodes of a derivatives.yaml, and prints how many it has.

torch_npu's build calls the same two functions, with its custom ops added to ATen's in the same way.
"""

import sys
from pathlib import Path

from torchgen.packaged.autograd import gen_autograd_functions, load_derivatives


def main(derivatives: str, functions: str, tags: str, output: str) -> None:
    infos, _ = load_derivatives.load_derivatives(derivatives, functions, tags)
    templates = Path(gen_autograd_functions.__file__).with_name("templates")
    gen_autograd_functions.gen_autograd_functions_lib(output, infos, str(templates))
    print(len(infos))


if __name__ == "__main__":
    main(*sys.argv[1:])
