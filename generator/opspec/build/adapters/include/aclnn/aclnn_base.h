// Stands in for CANN's header.
#pragma once

#include "aclnn/acl_meta.h"
