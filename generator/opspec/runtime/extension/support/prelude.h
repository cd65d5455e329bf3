// The precompiled header, which comes before every op source: torch_npu's own headers, with their launch macros
// replaced, and the registration API.
#ifndef OPSPEC_PRELUDE_H
#define OPSPEC_PRELUDE_H

#include "extension/support/launch.h"
#include "extension/support/registration.h"

#endif
