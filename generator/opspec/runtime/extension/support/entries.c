// The table of the ops in one library. The build writes entries.inc, with one OPSPEC_ENTRY line for each.
#define OPSPEC_ENTRY(name) void name(void* registry);
#include "entries.inc"
#undef OPSPEC_ENTRY

#define OPSPEC_ENTRY(name) name,
void (*const opspec_entries[])(void*) = {
#include "entries.inc"
    0,
};
