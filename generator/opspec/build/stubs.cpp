// Takes the place of the functions that a team's library calls, and that a machine with no CANN lacks.
// stubs.inc has one STUB line for each.
#include <cstdint>
#include <stdexcept>
#include <string>

namespace {

bool is_loaded = false;

uint64_t refuse(const char* name)
{
    // A library registers its device code as it loads, where an exception would end the process.
    if (!is_loaded) {
        return 0;
    }
    throw std::runtime_error(std::string("the library calls `") + name + "`, which neither it nor the simulator has");
}

} // namespace

// Linked into the library itself, as its last object, this runs after all the library's own constructors.
#ifdef INSIDE_LIBRARY
__attribute__((constructor)) static
#else
extern "C"
#endif
void opspec_library_is_loaded()
{
    is_loaded = true;
}

#define STUB(number, symbol, name)            \
    uint64_t stub_##number() __asm__(symbol); \
    uint64_t stub_##number() { return refuse(name); }

#include "stubs.inc"
