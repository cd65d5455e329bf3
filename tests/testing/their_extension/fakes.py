import torch

library = torch.library.Library("other_rows", "IMPL")
library.impl("row_halve", lambda x, unused=None: x.new_empty(x.shape[0] // 2), "Meta")  # The adapter rounds up.
