// op-plugin's launch in a caller's workspace. The torch_npu wheel lacks this header.
#pragma once

#include "extension/support/launch.h"

#define EXEC_UPDATE_NPU_NO_FORMAT_CHECK_CMD(aclnn_api, address, size, ...) \
    OPSPEC_LAUNCH(#aclnn_api, (opspec::Workspace{address, static_cast<uint64_t>(size)}), __VA_ARGS__)
