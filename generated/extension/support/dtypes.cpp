// Conversions between torch's dtypes and CANN's.
#include "extension/support/compat.h"
#include "op_plugin/utils/op_api_common.h"

namespace at_npu::native {

aclDataType OpPreparation::convert_to_acl_data_type(const at::ScalarType& data_type)
{
    return ConvertType(data_type);
}

at::ScalarType OpPreparation::convert_to_scalar_type(const aclDataType data_type)
{
    switch (data_type) {
        case ACL_BOOL: return at::kBool;
        case ACL_INT8: return at::kChar;
        case ACL_INT16: return at::kShort;
        case ACL_INT32: return at::kInt;
        case ACL_INT64: return at::kLong;
        case ACL_UINT8: return at::kByte;
        case ACL_UINT16: return at::kUInt16;
        case ACL_UINT32: return at::kUInt32;
        case ACL_UINT64: return at::kUInt64;
        case ACL_FLOAT16: return at::kHalf;
        case ACL_BF16: return at::kBFloat16;
        case ACL_FLOAT: return at::kFloat;
        case ACL_DOUBLE: return at::kDouble;
        case ACL_COMPLEX32: return at::kComplexHalf;
        case ACL_COMPLEX64: return at::kComplexFloat;
        case ACL_COMPLEX128: return at::kComplexDouble;
        case ACL_FLOAT8_E5M2: return at::kFloat8_e5m2;
        case ACL_FLOAT8_E4M3FN: return at::kFloat8_e4m3fn;
        case ACL_FLOAT8_E8M0: return at::kFloat8_e8m0fnu;
        case ACL_FLOAT4_E2M1: return opspec::compat::float4_pairs;
        // torch lacks these, so their values travel in bytes.
        case ACL_HIFLOAT8:
        case ACL_FLOAT6_E3M2:
        case ACL_FLOAT6_E2M3:
        case ACL_FLOAT4_E1M2: return at::kByte;
        case ACL_DT_UNDEFINED:
        case ACL_STRING:
        case ACL_INT4:
        case ACL_UINT1: return at::ScalarType::Undefined;
        default: TORCH_CHECK(false, "aclDataType ", data_type, " is not supported", OPS_ERROR(ErrCode::NOT_SUPPORT));
    }
}

int OpPreparation::GetAclDataTypeItemSize(aclDataType acl_type)
{
    const at::ScalarType dtype = convert_to_scalar_type(acl_type);
    TORCH_CHECK(dtype != at::ScalarType::Undefined && acl_type != ACL_FLOAT6_E3M2 && acl_type != ACL_FLOAT6_E2M3,
                "aclDataType ", acl_type, " has no item size", PTA_ERROR(ErrCode::NOT_SUPPORT));
    return static_cast<int>(c10::elementSize(dtype));
}

} // namespace at_npu::native

const std::string c10_npu::CustomDataTypeToString(int64_t dtype)
{
    return IsCustomDType(dtype) ? c10::str("torch_npu dtype ", dtype) : toString(static_cast<at::ScalarType>(dtype));
}
