// Stands in for op-plugin's header in a check of syntax and types. It is never linked.
#pragma once

#include "op_plugin/utils/op_api_common.h"

#define EXEC_UPDATE_NPU_NO_FORMAT_CHECK_CMD(aclnn_api, address, size, ...)   \
    do {                                                                     \
        [address, size] { OpApiFunc{}(address, size, nullptr, nullptr); }(); \
        EXEC_NPU_NO_FORMAT_CHECK_CMD(aclnn_api, __VA_ARGS__);                \
    } while (false)
