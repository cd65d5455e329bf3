#pragma once

#include "op_plugin/utils/opspec/draw_mask.h"
#include "streams.h"

namespace catalogue {
inline at::Tensor draw_mask_aside(const at::Tensor& x, double p)
{
    const c10::Stream caller = current_stream(x.device());
    const c10::StreamGuard aside(partner_of(caller));
    at::Tensor mask = op_rules::draw_mask(x, p);
    order_streams(aside.current_stream(), caller);
    // The mask's memory is the second stream's, which may reuse it only once the caller's has finished with it.
    mask.record_stream(caller);
    return mask;
}
} // namespace catalogue
