from torch import nn

from tests.sim.models.harness import randn, table
from tests.sim.models.nn.test_recurrent import both, layer

LSTM = "DynamicRNN DynamicRNNGrad"

test_like_the_cpu = table(
    layer(LSTM, nn.LSTM(3, 4, 2, bidirectional=True, batch_first=True), randn(2, 5, 3), both(4, 2, 4)),
    layer(LSTM, nn.LSTM(3, 4, 2), randn(5, 3, 3), both(2, 3, 4), lengths=[5, 3, 2]),
    layer("DynamicRNNV2 DynamicRNNV2Grad", nn.LSTMCell(3, 4), randn(2, 3), both(2, 4)),
    layer(
        "DynamicGRUV2 DynamicGRUV2Grad", nn.GRU(3, 4, 2, bidirectional=True), randn(5, 2, 3), randn(4, 2, 4), jit=True
    ),
)
