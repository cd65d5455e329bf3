// The order in which torch_npu puts CANN's releases. The contracts' cann_order is the same function in Python.
#ifndef OPSPEC_CANN_ORDER_H
#define OPSPEC_CANN_ORDER_H

#include <strings.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace opspec::cann {

using Parts = std::vector<std::string>;
using Number = std::optional<int64_t>;

inline Parts split(const std::string& version)
{
    Parts parts(1);
    for (const char letter : version) {
        if (letter == '.' || letter == '-') {
            parts.emplace_back();
        } else {
            parts.back() += letter;
        }
    }
    return parts;
}

// The number in a part such as "RC2", whose prefix may be in either case.
inline Number number_in(const std::string& part, const std::string& prefix = "")
{
    constexpr size_t most_digits = 9;
    if (strncasecmp(part.c_str(), prefix.c_str(), prefix.size()) != 0) {
        return std::nullopt;
    }
    const std::string digits = part.substr(prefix.size());
    if (digits.empty() || digits.size() > most_digits || digits.find_first_not_of("0123456789") != digits.npos) {
        return std::nullopt;
    }
    return std::stoll(digits);
}

// A release's place among those with its major and minor numbers. The weights are torch_npu's, under which
// 8.3.RC1.alpha001 comes after 8.3.RC1.
inline Number rank_before_8_5(const Parts& parts)
{
    const bool is_alpha = parts.size() == 4;
    const Number alpha = is_alpha ? number_in(parts[3], "alpha") : 0;
    if (parts.size() > 4 || !alpha) {
        return std::nullopt;
    }
    if (const Number build = number_in(parts[2], "T"); build && !is_alpha) {
        return (*build + 1) * 100;
    }
    if (const Number candidate = number_in(parts[2], "RC")) {
        return 5000 + (*candidate + 1) * 100 + *alpha;
    }
    if (const Number patch = number_in(parts[2])) {
        return (*patch + 1) * 10000 + (is_alpha ? *alpha - 300 : 0);
    }
    return std::nullopt;
}

inline Number rank_from_8_5(const Parts& parts)
{
    const Number patch = number_in(parts[2]);
    if (!patch || parts.size() > 5) {
        return std::nullopt;
    }
    if (parts.size() == 3) {
        return *patch * 1000;
    }
    for (const auto& [stage, lead] : {std::pair{"alpha", 300}, {"beta", 200}, {"rc", 100}}) {
        Number serial;
        if (parts[3] == stage) {
            serial = parts.size() == 5 ? number_in(parts[4]) : 0;
        } else if (parts.size() == 4) {
            serial = number_in(parts[3], stage);
        }
        if (serial) {
            return *patch * 1000 - lead + *serial;
        }
    }
    return std::nullopt;
}

// A sort key, or none for a text that is no version. There are three series: 8.0 to 8.4, 8.5, and 9.0 onwards. A name
// with no rank comes first in its series, and outside them only the major and minor numbers count.
inline std::optional<std::array<int64_t, 3>> order(const std::string& version)
{
    using Key = std::array<int64_t, 3>;
    const Parts parts = split(version);
    if (parts.size() < 3) {
        return std::nullopt;
    }
    const Number major = number_in(parts[0]);
    const Number minor = number_in(parts[1]);
    if (!major || !minor) {
        return std::nullopt;
    }
    if (*major == 8 && *minor < 5) {
        const Number rank = rank_before_8_5(parts);
        return Key{8, 0, rank ? *minor * 1000000 + *rank : 0};
    }
    if (*major > 8 || (*major == 8 && *minor == 5)) {
        const Number rank = rank_from_8_5(parts);
        const int64_t place = rank ? *major * 10000000 + *minor * 100000 + *rank : 0;
        return *major == 8 ? Key{8, 5, place} : Key{9, 0, place};
    }
    return Key{*major, *minor, 0};
}

} // namespace opspec::cann

#endif
