// aclTensor and its kin. A handle is a number that is never used again, so a stale one is recognised, not followed.
#include <algorithm>
#include <unordered_map>

#include "standin.h"

namespace {

constexpr Word FIRST_HANDLE = 0x5AC1'0000'0000'0000;

struct Handle {
  Description description;
  std::vector<Word> owned;
  std::vector<int64_t> shape;
  void* data = nullptr;
};

struct Handles {
  std::mutex mutex;
  std::unordered_map<Word, Handle> live;
  Word next = FIRST_HANDLE + 1;
};

Handles& handles = immortal<Handles>();

Word create(Handle handle) {
  Lock lock(handles.mutex);
  handles.live[handles.next] = std::move(handle);
  return handles.next++;
}

Word create_array(const char* kind, const void* values, size_t bytes) {
  return idle ? FIRST_HANDLE : create({{bytes_of(kind, values, bytes), kind}});
}

Word create_list(const char* kind, const Word* items, size_t count) {
  if (idle) return FIRST_HANDLE;
  Description all{"[", kind};
  for (size_t i = 0; i < count; ++i) {
    if (i > 0) all.json += ',';
    describe_handle(items[i], all);
  }
  all.json = Object(kind).json("items", all.json + "]").done();
  return create({std::move(all), {items, items + count}});
}

int destroy(Word handle) {
  if (handle == FIRST_HANDLE) return OK;
  Lock lock(handles.mutex);
  if (auto node = handles.live.extract(handle)) {
    for (Word item : node.mapped().owned) handles.live.erase(item);
  }
  return OK;
}

size_t item_size(int dtype) {
  switch (dtype) {
    case 17: return 16;                          // complex128
    case 9: case 10: case 11: case 16: return 8; // int64, uint64, float64, complex64
    case 0: case 3: case 8: case 33: return 4;   // float32, int32, uint32, complex32
    case 1: case 6: case 7: case 27: return 2;   // float16, int16, uint16, bfloat16
    default: return 1;
  }
}

// What a kernel's check may turn on, besides the dtype: whether the tensor has elements, and they are in its memory.
const char* extent_in_words(const int64_t* shape, const int64_t* strides, size_t rank, int64_t offset, size_t room) {
  bool empty = false, negative = offset < 0;
  size_t last = offset, dense = 1;
  for (size_t axis = rank; axis-- > 0; dense *= shape[axis]) {
    empty |= shape[axis] == 0;
    negative |= shape[axis] < 0 || (strides && strides[axis] < 0);
    last += (shape[axis] - 1) * (strides ? strides[axis] : dense);
  }
  return negative ? "negative" : empty ? "empty" : last < room ? "in" : "outside";
}

}  // namespace

bool is_handle(Word word) { return word >> 48 == FIRST_HANDLE >> 48; }

void describe_handle(Word word, Description& into) {
  auto add = [&](std::string_view json, std::string_view outline) {
    into.json += json;
    into.outline.append(outline).push_back(';');
  };
  if (word == 0) return add("null", "null");
  Lock lock(handles.mutex);
  auto found = handles.live.find(word);
  if (found != handles.live.end()) return add(found->second.description.json, found->second.description.outline);
  add(is_handle(word) ? Object("destroyed handle").done() : bytes_of("int64_t", &word, sizeof word), "no handle");
}

EXPORT Word aclCreateTensor(const int64_t* shape, uint64_t rank, int dtype, const int64_t* strides, int64_t offset,
                            int format, const int64_t* storage_shape, uint64_t storage_rank, void* data) {
  if (idle) return FIRST_HANDLE;
  size_t room = room_at(data);
  Object tensor("Tensor");
  tensor.number("dtype", dtype).number("format", format).bytes("shape", shape, 8 * rank);
  if (strides != nullptr) tensor.bytes("strides", strides, 8 * rank);
  if (storage_shape != nullptr) tensor.bytes("storage", storage_shape, 8 * storage_rank);
  tensor.number("offset", offset).number("address", reinterpret_cast<int64_t>(data)).number("room", room);
  std::string outline = std::to_string(dtype) + extent_in_words(shape, strides, rank, offset, room / item_size(dtype));
  return create({{tensor.done(), std::move(outline)}, {}, {shape, shape + rank}, data});
}

EXPORT int aclGetViewShape(Word tensor, int64_t** shape, uint64_t* rank) {
  wait_for(OWN_STREAM);
  Lock lock(handles.mutex);
  auto found = handles.live.find(tensor);
  if (found == handles.live.end()) return fail(INVALID_PARAM, "aclGetViewShape needs a live tensor");
  take_resize(found->second.data, found->second.shape);
  *rank = found->second.shape.size();
  *shape = new int64_t[*rank];
  std::copy(found->second.shape.begin(), found->second.shape.end(), *shape);
  return OK;
}

// Not a kernel, despite its name. Every format has the plain layout here, so the storage shape is the tensor's.
EXPORT int aclnnNpuFormatCastCalculateSizeAndFormat(Word tensor, int format, int, int64_t** shape, uint64_t* rank,
                                                    int* actual_format) {
  *actual_format = format;
  return aclGetViewShape(tensor, shape, rank);
}

EXPORT Word aclCreateScalar(void* value, int dtype) {
  if (idle) return FIRST_HANDLE;
  std::string json = Object("Scalar").number("dtype", dtype).bytes("bytes", value, item_size(dtype)).done();
  return create({{std::move(json), "Scalar" + std::to_string(dtype)}});
}

EXPORT Word aclCreateIntArray(const int64_t* items, uint64_t count) { return create_array("int[]", items, 8 * count); }
EXPORT Word aclCreateFloatArray(const float* items, uint64_t size) { return create_array("float[]", items, 4 * size); }
EXPORT Word aclCreateBoolArray(const bool* values, uint64_t count) { return create_array("bool[]", values, count); }
EXPORT Word aclCreateTensorList(const Word* items, uint64_t count) { return create_list("Tensor[]", items, count); }
EXPORT Word aclCreateScalarList(const Word* items, uint64_t count) { return create_list("Scalar[]", items, count); }

EXPORT int aclDestroyTensor(Word handle) { return destroy(handle); }
EXPORT int aclDestroyScalar(Word handle) { return destroy(handle); }
EXPORT int aclDestroyIntArray(Word handle) { return destroy(handle); }
EXPORT int aclDestroyFloatArray(Word handle) { return destroy(handle); }
EXPORT int aclDestroyBoolArray(Word handle) { return destroy(handle); }
EXPORT int aclDestroyTensorList(Word handle) { return destroy(handle); }
EXPORT int aclDestroyScalarList(Word handle) { return destroy(handle); }
