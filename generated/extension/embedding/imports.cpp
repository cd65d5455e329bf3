// Binds the generated ops to libtorch_npu.so's functions, whatever else the library that they are linked into defines.
//
// Extensions keep their own copies of ConvertType, GetOpApiFuncAddr and the like, under torch_npu's names, and a linker
// would prefer those. So each function that the ops import is defined here, as a jump to the address that libtorch_npu.so
// gives for it. The build writes imports.inc, with one OPSPEC_IMPORT line for each, and then makes these symbols local.
#include <dlfcn.h>

#include <stdexcept>
#include <string>

// A jump leaves the arguments as they are, whatever their types. It starts with the mark of an indirect call's target.
#if defined(__x86_64__)
#define OPSPEC_JUMP(address) "endbr64; jmp *" address "(%rip)"
#elif defined(__aarch64__)
#define OPSPEC_JUMP(address) "hint 34; adrp x16, " address "; ldr x16, [x16, :lo12:" address "]; br x16"
#else
#error "torch_npu exists only for x86-64 and AArch64"
#endif

#define OPSPEC_IMPORT(name)                                                                         \
    __attribute__((visibility("hidden"))) void* opspec_import_##name;                               \
    asm(".pushsection .text; .balign 16; .globl " #name "; .hidden " #name "; .type " #name         \
        ", %function; " #name ": " OPSPEC_JUMP("opspec_import_" #name) "; .popsection");
#include "imports.inc"
#undef OPSPEC_IMPORT

namespace {

const char* missing_name = nullptr;

[[noreturn]] void raise_missing()
{
    throw std::runtime_error(std::string("the installed torch_npu lacks ") + missing_name +
                             ", which the generated ops were built to call. Build them again.");
}

void* address_of(void* library, const char* name)
{
    if (void* const address = library == nullptr ? nullptr : dlsym(library, name)) {
        return address;
    }
    missing_name = name;
    return reinterpret_cast<void*>(raise_missing);
}

// It runs before the static initialisers, which may call these functions.
__attribute__((constructor(101))) void bind_imports()
{
    void* const torch_npu = dlopen("libtorch_npu.so", RTLD_LAZY);
#define OPSPEC_IMPORT(name) opspec_import_##name = address_of(torch_npu, #name);
#include "imports.inc"
}

} // namespace
