// Stands in for CANN's header: the handles that aclnn kernels take. The simulator defines these functions.
#pragma once

#include <cstdint>

#include "acl/acl_base.h"

typedef int32_t aclnnStatus;

typedef struct aclOpExecutor aclOpExecutor;
typedef struct aclTensor aclTensor;
typedef struct aclScalar aclScalar;
typedef struct aclIntArray aclIntArray;
typedef struct aclFloatArray aclFloatArray;
typedef struct aclBoolArray aclBoolArray;
typedef struct aclTensorList aclTensorList;
typedef struct aclScalarList aclScalarList;

extern "C" {

aclTensor* aclCreateTensor(const int64_t* shape, uint64_t rank, aclDataType dtype, const int64_t* strides, int64_t offset,
                           aclFormat format, const int64_t* storage_shape, uint64_t storage_rank, void* data);
aclScalar* aclCreateScalar(void* value, aclDataType dtype);
aclIntArray* aclCreateIntArray(const int64_t* items, uint64_t count);
aclFloatArray* aclCreateFloatArray(const float* items, uint64_t count);
aclBoolArray* aclCreateBoolArray(const bool* items, uint64_t count);
aclTensorList* aclCreateTensorList(const aclTensor* const* items, uint64_t count);
aclScalarList* aclCreateScalarList(const aclScalar* const* items, uint64_t count);

aclnnStatus aclDestroyTensor(const aclTensor* handle);
aclnnStatus aclDestroyScalar(const aclScalar* handle);
aclnnStatus aclDestroyIntArray(const aclIntArray* handle);
aclnnStatus aclDestroyFloatArray(const aclFloatArray* handle);
aclnnStatus aclDestroyBoolArray(const aclBoolArray* handle);
aclnnStatus aclDestroyTensorList(const aclTensorList* handle);
aclnnStatus aclDestroyScalarList(const aclScalarList* handle);
aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor* executor);

aclnnStatus aclGetViewShape(const aclTensor* tensor, int64_t** shape, uint64_t* rank);
}
