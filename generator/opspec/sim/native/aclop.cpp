// aclop launches, which describe themselves.
#include "standin.h"

namespace {

struct Descriptor {
  int dtype, format;
  std::vector<int64_t> shape;
  bool on_host = false;
};

struct Buffer {
  void* data;
  size_t size;
};

using Attributes = std::vector<std::string>;

int set(Attributes* attributes, const char* name, const std::string& value) {
  attributes->push_back(Object("attribute").text("name", name).json("value", value).done());
  return OK;
}

std::vector<std::string> operands(int count, Descriptor** descriptors, Buffer** buffers) {
  constexpr int UNDEFINED = -1;
  std::vector<std::string> items;
  for (int i = 0; i < count; ++i) {
    const Descriptor& tensor = *descriptors[i];
    const Buffer& buffer = *buffers[i];
    Object operand("Tensor");
    operand.number("dtype", tensor.dtype).number("format", tensor.format);
    operand.bytes("shape", tensor.shape.data(), 8 * tensor.shape.size());
    if (tensor.on_host) {
      operand.bytes("bytes", buffer.data, buffer.size);
    } else {
      operand.number("address", reinterpret_cast<int64_t>(buffer.data)).number("room", room_at(buffer.data));
    }
    items.push_back(tensor.dtype == UNDEFINED ? "null" : operand.done());
  }
  return items;
}

}  // namespace

EXPORT Descriptor* aclCreateTensorDesc(int dtype, int rank, const int64_t* shape, int format) {
  return new Descriptor{dtype, format, {shape, shape + rank}};
}

EXPORT void aclDestroyTensorDesc(Descriptor* tensor) { delete tensor; }
EXPORT int aclGetTensorDescType(Descriptor* tensor) { return tensor->dtype; }
EXPORT int aclGetTensorDescFormat(Descriptor* tensor) { return tensor->format; }
EXPORT size_t aclGetTensorDescNumDims(Descriptor* tensor) { return tensor->shape.size(); }
EXPORT void aclSetTensorDescName(Descriptor*, const char*) {}

// The blocked shape of an internal format. The simulated device keeps every format in the plain layout.
EXPORT int aclSetTensorShape(Descriptor*, int, const int64_t*) { return OK; }

EXPORT int aclGetTensorDescDimV2(Descriptor* tensor, size_t axis, int64_t* size) {
  if (axis >= tensor->shape.size()) return fail(INVALID_PARAM, "a tensor descriptor has no such axis");
  *size = tensor->shape[axis];
  return OK;
}

EXPORT int aclSetTensorFormat(Descriptor* tensor, int format) {
  tensor->format = format;
  return OK;
}

EXPORT int aclSetTensorPlaceMent(Descriptor* tensor, int placement) {
  tensor->on_host = placement != 0;
  return OK;
}

EXPORT Buffer* aclCreateDataBuffer(void* data, size_t size) { return new Buffer{data, size}; }

EXPORT int aclDestroyDataBuffer(Buffer* buffer) {
  delete buffer;
  return OK;
}

EXPORT Attributes* aclopCreateAttr() { return new Attributes; }
EXPORT void aclopDestroyAttr(Attributes* attributes) { delete attributes; }

#define ATTRIBUTE(suffix, Type, kind)                                            \
  EXPORT int aclopSetAttr##suffix(Attributes* all, const char* name, Type value) { \
    return set(all, name, bytes_of(kind, &value, sizeof value));                 \
  }

#define LIST_ATTRIBUTE(suffix, Type, kind)                                                         \
  EXPORT int aclopSetAttr##suffix(Attributes* all, const char* name, int count, const Type* values) { \
    return set(all, name, bytes_of(kind, values, count * sizeof(Type)));                           \
  }

ATTRIBUTE(Bool, uint8_t, "bool")
ATTRIBUTE(Int, int64_t, "int64_t")
ATTRIBUTE(Float, float, "float")
ATTRIBUTE(DataType, int32_t, "dtype")
LIST_ATTRIBUTE(ListBool, uint8_t, "bool[]")
LIST_ATTRIBUTE(ListInt, int64_t, "int[]")
LIST_ATTRIBUTE(ListFloat, float, "float[]")

EXPORT int aclopSetAttrString(Attributes* all, const char* name, const char* value) {
  return set(all, name, Object("char*").text("bytes", value).done());
}

EXPORT int aclopSetAttrListListInt(Attributes* all, const char* name, int count, const int* sizes, int64_t** values) {
  std::vector<std::string> rows;
  for (int i = 0; i < count; ++i) rows.push_back(bytes_of("int[]", values[i], 8 * sizes[i]));
  return set(all, name, Object("int[][]").list("items", rows).done());
}

EXPORT int aclopCompileAndExecute(const char* name, int input_count, Descriptor** inputs, Buffer** input_buffers,
                                  int output_count, Descriptor** outputs, Buffer** output_buffers,
                                  Attributes* attributes, int, int, const char*, Stream stream) {
  if (idle) return OK;
  Object call("aclop");
  call.text("name", name).list("attributes", attributes ? *attributes : Attributes{});
  call.list("inputs", operands(input_count, inputs, input_buffers));
  call.list("outputs", operands(output_count, outputs, output_buffers));
  return launch("aclop\t" + call.done(), stream);
}

// The form that waits, and leaves the outputs' final shapes in their descriptors.
EXPORT int aclopCompileAndExecuteV2(const char* name, int input_count, Descriptor** inputs, Buffer** input_buffers,
                                    int output_count, Descriptor** outputs, Buffer** output_buffers,
                                    Attributes* attributes, int engine, int compiler, const char* path, Stream stream) {
  int status = aclopCompileAndExecute(name, input_count, inputs, input_buffers, output_count, outputs, output_buffers,
                                      attributes, engine, compiler, path, stream);
  for (int i = 0; i < output_count; ++i) take_resize(output_buffers[i]->data, outputs[i]->shape);
  return status;
}
