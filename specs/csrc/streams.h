#pragma once

#include <map>
#include <mutex>

#include <c10/core/Event.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

namespace catalogue {
inline c10::Stream current_stream(c10::Device device)
{
    return c10::impl::VirtualGuardImpl(device.type()).getStream(device);
}

// A stream keeps its own pool of memory, so each of the callers' streams always gets the same partner.
inline c10::Stream partner_of(c10::Stream stream)
{
    static std::mutex mutex;
    static std::map<std::pair<c10::DeviceIndex, c10::StreamId>, c10::Stream> partners;
    const std::lock_guard<std::mutex> lock(mutex);
    const auto key = std::make_pair(stream.device_index(), stream.id());
    auto found = partners.find(key);
    if (found == partners.end()) {
        const c10::impl::VirtualGuardImpl streams(stream.device_type());
        found = partners.emplace(key, streams.getStreamFromGlobalPool(stream.device())).first;
    }
    return found->second;
}

// Holds back what `later` is given from now on, until `earlier` has done all that it has been given.
inline void order_streams(c10::Stream earlier, c10::Stream later)
{
    c10::Event done(earlier.device_type());
    done.record(earlier);
    done.block(later);
}
} // namespace catalogue
