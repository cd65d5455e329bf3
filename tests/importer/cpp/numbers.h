// Functions of two ints. Each needs only the standard library, so a compiler can say what it means.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#define TWICE(x) ((x) + (x))
#define LOOSELY_DOUBLED(x) x + x
#define GIVE_IF(test, value) \
    do {                     \
        if (test) {          \
            return value;    \
        }                    \
    } while (0)
#define ROW_LENGTH 6

constexpr int64_t BLOCK = 4;
const int64_t TWO_BLOCKS = BLOCK * 2;
constexpr int BELOW_ZERO = -5;
enum Stage { LOAD, WORK = 5, STORE };
enum class Side : int { LEFT = -1, MIDDLE, RIGHT };
using Sizes = std::vector<int64_t>;
const std::map<int64_t, int64_t> PRICES = {{1, 10}, {2, 25}, {-3, 7}};
struct Window {
    int64_t start;
    int64_t length = 3;
};

inline void widen(Window& window, int64_t by) { window.length += by; }
inline int64_t end_of(Window window) { window.start += window.length; return window.start; }
inline int64_t stepped(int64_t value, int64_t step = 7) { return value + step; }
inline int64_t kind_of(int64_t) { return 1; }
inline int64_t kind_of(double) { return 2; }
inline std::tuple<int64_t, int64_t> ordered(int64_t a, int64_t b)
{
    if (a > b) {
        return std::make_tuple(b, a);
    }
    return std::make_tuple(a, b);
}
inline void bump_unless_negative(int64_t& value)
{
    if (value < 0) {
        return;
    }
    value += 100;
}
template <typename T> T halved_as(double value) { return static_cast<T>(value / 2); }
inline int64_t first_above(const Sizes& sizes, int64_t limit)
{
    for (auto size : sizes) {
        if (size > limit) {
            return size;
        }
    }
    return -1;
}

// Arithmetic

double case_quotient(int64_t a, int64_t b) { return b == 0 ? 0 : a / b; }
double case_remainder(int64_t a, int64_t b) { return b == 0 ? 0 : a % b; }
double case_negative_constant(int64_t a, int64_t b) { return BELOW_ZERO / 2 + BELOW_ZERO % BLOCK * 10 + -7 / 2 * 100; }
double case_difference_of_sizes(int64_t a, int64_t b) { return (std::abs(a) - std::abs(b)) / 2; }
double case_truncation(int64_t a, int64_t b) { int64_t whole = a / 2.0; return whole + static_cast<int>(b * 0.7); }
double case_truncated_constant(int64_t a, int64_t b) { int64_t whole = -7.5; return whole / 2; }
double case_compound_truncation(int64_t a, int64_t b) { a *= 1.5; b /= 2; b %= 3; return a * 10 + b; }
double case_float_variable(int64_t a, int64_t b) { float tenth = a * 0.1; return tenth; }
double case_float_literal(int64_t a, int64_t b) { return 0.1f * a + 0.1 * b; }
double case_float_chain(int64_t a, int64_t b) { float x = a; float y = x / 3 * 7 + b; return y; }
double case_float_comparison(int64_t a, int64_t b) { float x = a * 0.1; return x == a * 0.1; }
double case_large_int_as_float(int64_t a, int64_t b) { float x = 16777217 + a; return x; }
double case_float_with_large_int(int64_t a, int64_t b) { return 1.0f + (16777217 + a); }
double case_rounding(int64_t a, int64_t b) { return std::ceil(a / 3.0) * 10 + std::floor(b / 3.0); }
double case_bools(int64_t a, int64_t b) { bool some = a; return some + (a < b) * 2 + !b * 4; }
double case_short_circuit(int64_t a, int64_t b) { return (b != 0 && a / b > 1) || (a != 0 && b % a == 0); }
double case_increments(int64_t a, int64_t b) { int64_t before = a++; int64_t after = --b; return before * a + after; }
double case_shifts(int64_t a, int64_t b) { return (std::abs(a) << 2) + (b >> 1) + (a & 3) + ~b; }
double case_mixed_ternary(int64_t a, int64_t b) { return (a > 0 ? b : 0.5) / 2; }
double case_extremes(int64_t a, int64_t b) { return std::min(a, b) / 2 + std::max<int64_t>(a, 0) % 3; }
double case_unsigned_comparison(int64_t a, int64_t b) { Sizes sizes = {a, b}; return (a < sizes.size()) + (sizes.size() <= b) * 2 + (a > sizes.size()) * 4; }

// Constants and macros

double case_constants(int64_t a, int64_t b) { return a * TWO_BLOCKS + ROW_LENGTH; }
double case_enums(int64_t a, int64_t b) { return LOAD + STORE * 10 + static_cast<int>(Side::RIGHT) * 100 + (a == WORK); }
double case_statement_macro(int64_t a, int64_t b) { GIVE_IF(a > b, a - b); GIVE_IF(a == 0, 50); return b; }

// Branches

double case_shadowing(int64_t a, int64_t b)
{
    int64_t value = a;
    if (b > 0) {
        int64_t value = b;
        value += 1;
        a = value;
    } else if (b < -3) {
        value = 0;
    }
    return value * 100 + a;
}
double case_switch(int64_t a, int64_t b)
{
    int64_t value = 0;
    switch (a) {
        case 0:
        case 1:
            value = 10;
            break;
        default:
            value = b;
            [[fallthrough]];
        case 2:
            value += 1;
        case WORK: {
            value += 20;
            break;
        }
        case -3:
            return -1;
    }
    return value;
}
double case_effects_in_a_condition(int64_t a, int64_t b) { if (a > 0 && ++b > 1) { a = 0; } return a * 100 + b; }

// Loops

double case_counted_loops(int64_t a, int64_t b)
{
    int64_t total = 0;
    for (int64_t i = a; i <= b; i += 2) {
        total += i;
    }
    for (int64_t i = b; i >= a; --i) {
        total = total * 2 - i / 2;
    }
    return total;
}
double case_jumps(int64_t a, int64_t b)
{
    int64_t total = 0;
    for (int i = 0; i < 8; i++) {
        if (i == a) {
            continue;
        }
        for (int j = 0; j < i; j++) {
            if (j == b) {
                break;
            }
            total += j;
        }
    }
    return total;
}
double case_carried_pair(int64_t a, int64_t b)
{
    for (int i = 0; i < 4; i++) {
        int64_t next = a + b;
        a = b;
        b = next;
    }
    return a * 1000 + b;
}
double case_counter_after_the_loop(int64_t a, int64_t b) { int64_t i = a; for (; i < b; i++) {} return i; }
double case_return_from_a_loop(int64_t a, int64_t b) { return first_above({1, a, 4}, b); }

// Containers

double case_lists(int64_t a, int64_t b)
{
    Sizes sizes(2, a);
    sizes.push_back(b);
    sizes.insert(sizes.begin() + 1, 9);
    Sizes copy = sizes;
    copy[0] = 4;
    sizes.erase(sizes.begin());
    std::reverse(sizes.begin(), sizes.end());
    return sizes.front() * 1000 + sizes.back() * 100 + copy[0] * 10 + static_cast<int64_t>(copy.size());
}
double case_algorithms(int64_t a, int64_t b)
{
    Sizes sizes = {a, 3, b};
    std::sort(sizes.begin(), sizes.end());
    bool has_zero = std::any_of(sizes.begin(), sizes.end(), [](int64_t size) { return size == 0; });
    bool has_two = std::find(sizes.begin(), sizes.end(), 2) != sizes.end();
    return std::accumulate(sizes.begin() + 1, sizes.end(), 0) * 10 + has_zero + has_two * 2;
}
double case_filtered_list(int64_t a, int64_t b)
{
    Sizes kept;
    for (int64_t i = a; i < b; i++) {
        if (i % 2 != 0) {
            kept.emplace_back(i / 2);
        }
    }
    return kept.empty() ? 99 : kept[0] * 10 + kept.back();
}
double case_map(int64_t a, int64_t b)
{
    auto found = PRICES.find(a);
    return found != PRICES.end() ? found->second : PRICES.count(b);
}
double case_set(int64_t a, int64_t b) { const std::set<int64_t> odd = {1, 5, -3}; return odd.count(a); }
double case_optional(int64_t a, int64_t b)
{
    std::optional<int64_t> chosen;
    if (a > 0) {
        chosen = b;
    }
    return chosen.value_or(40) + (chosen ? 100 : 0) + (chosen == 2);
}
double case_strings(int64_t a, int64_t b) { std::string side = a < b ? "low" : "high"; return side == "low" ? 1 : side.size(); }
double case_struct(int64_t a, int64_t b)
{
    Window window{a};
    widen(window, b);
    int64_t end = end_of(window);
    return end * 100 + window.start;
}

// Functions

double case_defaults_and_overloads(int64_t a, int64_t b) { return stepped(a) * stepped(b, 1) + kind_of(a) + kind_of(0.5) * 10; }
double case_tuples(int64_t a, int64_t b)
{
    auto [low, high] = ordered(a, b);
    std::tie(a, std::ignore) = ordered(high, 2);
    return low * 100 + a * 10 + std::get<1>(ordered(low, 0));
}
double case_references(int64_t a, int64_t b) { int64_t& same = a; same -= b; bump_unless_negative(a); return a; }
double case_template(int64_t a, int64_t b) { return halved_as<int64_t>(a) + halved_as<double>(b); }
double case_lambda_by_reference(int64_t a, int64_t b) { auto add = [&](int64_t n) { a += n; }; add(b); add(2); return a; }
double case_lambda_by_value(int64_t a, int64_t b) { auto first = [=]() { return a; }; a += b; return first(); }
double case_named_captures(int64_t a, int64_t b) { auto sum = [a, &b]() { return a + b; }; a += 10; b += 100; return sum(); }
double case_mutable_lambda(int64_t a, int64_t b) { auto next = [a]() mutable { return ++a; }; next(); return next() * 100 + a; }
double case_initialised_capture(int64_t a, int64_t b) { auto get = [a = b + 1]() { return a; }; return get(); }
double case_const_reference(int64_t a, int64_t b) { const int64_t& seen = a; a += b; return seen; }

// These may be refused, but must not be given another meaning.

double maybe_expression_macro(int64_t a, int64_t b) { return TWICE(a) * 3; }
double maybe_loose_macro(int64_t a, int64_t b) { return LOOSELY_DOUBLED(a) * 3; }
#define LOOSE_SUM 1 + 2
double maybe_loose_constant(int64_t a, int64_t b) { return LOOSE_SUM * a; }
double maybe_pointer(int64_t a, int64_t b) { int64_t* at = &a; a += b; return *at; }
double maybe_static_local(int64_t a, int64_t b) { static int64_t calls = 0; calls += 1; return calls; }
double maybe_items_by_reference(int64_t a, int64_t b) { Sizes sizes = {a, b}; for (auto& size : sizes) { size *= 2; } return sizes[0]; }
double maybe_break_from_do(int64_t a, int64_t b)
{
    int64_t total = 0;
    for (int i = 0; i < 4; i++) {
        do {
            if (i == a) {
                break;
            }
            total += 1;
        } while (0);
        total += 10;
    }
    return total;
}
double maybe_break_from_switch(int64_t a, int64_t b)
{
    int64_t total = 0;
    for (int i = 0; i < 4; i++) {
        switch (i) {
            case 1:
                if (a > 0) {
                    break;
                }
                total += 5;
                break;
            default:
                total += 1;
        }
    }
    return total;
}
double maybe_while(int64_t a, int64_t b) { while (a < b) { a += 3; } return a; }
double maybe_changed_bound(int64_t a, int64_t b) { int64_t n = 0; for (int64_t i = 0; i < a; i++) { a -= 1; n += 1; } return n; }
double maybe_changed_step(int64_t a, int64_t b) { int64_t step = 1, n = 0; for (int64_t i = 0; i < 9; i += step) { step += 1; n += 1; } return n; }
double maybe_if_with_initialiser(int64_t a, int64_t b) { if (int64_t a = b * 2; a > 2) { return a; } return a; }
double maybe_swap(int64_t a, int64_t b) { std::swap(a, b); return a * 100 + b; }
double maybe_repeated_keys(int64_t a, int64_t b) { std::set<int64_t> seen = {a, b}; return seen.size(); }
double maybe_character(int64_t a, int64_t b) { return 'a' + 1 == 'b'; }
inline int64_t count_until(int64_t& count, int64_t stop)
{
    for (int64_t i = 0; i < 4; i++) {
        switch (i - stop) {
            case 0:
                return i;
            default:
                count += 1;
        }
    }
    return 9;
}
double maybe_return_from_a_switch_in_a_loop(int64_t a, int64_t b) { int64_t at = count_until(a, b); return a * 100 + at; }
double maybe_string_order(int64_t a, int64_t b) { std::string side = a < b ? "a" : "c"; return side.compare("b") < 0; }
double maybe_narrowing(int64_t a, int64_t b) { return static_cast<uint8_t>(std::abs(a) * 100); }
double maybe_continue_in_a_switch(int64_t a, int64_t b)
{
    for (int i = 0; i < 3; i++) {
        switch (i) {
            case 1:
                continue;
        }
        a += b;
    }
    return a;
}
double maybe_item_by_reference(int64_t a, int64_t b) { Sizes sizes = {a, 1}; const auto& first = sizes[0]; sizes[0] = b; return first; }
double maybe_field_by_reference(int64_t a, int64_t b) { Window window{a}; const int64_t& start = window.start; window.start = b; return start; }
double maybe_bound_references(int64_t a, int64_t b) { std::pair<int64_t, int64_t> both = {a, 1}; auto& [first, second] = both; first = b; return both.first; }
double maybe_written_iterator(int64_t a, int64_t b) { Sizes sizes = {a, 1}; auto at = sizes.begin(); sizes[0] = b; return *at; }
double maybe_table_by_reference(int64_t a, int64_t b) { std::vector<Window> windows = {{a, 1}, {b, 2}}; for (auto& window : windows) { window.length = 7; } return windows[0].length; }
double maybe_order_of_a_map(int64_t a, int64_t b) { for (const auto& [key, price] : PRICES) { a = a * 2 + key; } return a; }
double maybe_missing_key(int64_t a, int64_t b) { std::map<int64_t, int64_t> prices = {{1, 10}}; return prices[a]; }
double maybe_accumulated_in_an_int(int64_t a, int64_t b) { std::vector<double> halves = {a / 2.0, b / 2.0}; return std::accumulate(halves.begin(), halves.end(), 0); }
double maybe_unequal_bound(int64_t a, int64_t b) { int64_t n = 0; for (int64_t i = 0; i != 6; i += 2) { n += a; } return n; }
double maybe_fractional_bound(int64_t a, int64_t b) { int64_t n = 0; for (int64_t i = 0; i < a / 2.0; i++) { n += 1; } return n; }
double maybe_float_sum(int64_t a, int64_t b) { float total = 0; for (int i = 0; i < 5; i++) { total += 0.1 * a; } return total; }
double maybe_float_root(int64_t a, int64_t b) { float x = std::abs(a); return std::sqrt(x); }
double maybe_bool_sum(int64_t a, int64_t b) { bool some = a; some += b; return some; }
double maybe_bool_equals_int(int64_t a, int64_t b) { bool some = a; return some == b; }
double maybe_read_before_its_change(int64_t a, int64_t b) { int64_t n = 0; for (int i = 0; i < 3; i++) { n = n * 10 + a++; } return n; }
double maybe_negative_minimum(int64_t a, int64_t b) { return std::min<int64_t>(std::abs(a), -3) / 2 + (true ? -3 : 1) % 2; }
double maybe_floor_of_a_float(int64_t a, int64_t b) { float x = a - 1e-9; return std::floor(x) + std::sqrt(std::abs(b)); }
double case_copy_of_what_a_loop_found(int64_t a, int64_t b)
{
    int64_t found = 0;
    int64_t square = 0;
    for (int64_t i = 1; i < 6; i++) {
        if (i < a) {
            continue;
        }
        found = i * 3 + b;
        int64_t copy = found;
        square = copy * copy + copy;
        break;
    }
    return found * 1000 + square;
}
