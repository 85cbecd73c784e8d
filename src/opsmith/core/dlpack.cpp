#include <opsmith/core/dlpack.h>
#include <opsmith/core/make_tensor.h>

#include <cstring>

namespace opsmith {
namespace {

constexpr uint8_t kBoolCode = 6;  // kDLBool, which DLPack 0.6 lacks

/// In the order of DType.
constexpr uint8_t kTypeCodes[kNumDTypes] = {kBoolCode, kDLUInt,  kDLInt,    kDLInt,   kDLInt,
                                            kDLInt,    kDLFloat, kDLBfloat, kDLFloat, kDLFloat};

DLDataType dlpack_dtype(DType dtype) {
  return {.code = kTypeCodes[static_cast<int>(dtype)],
          .bits = static_cast<uint8_t>(8 * element_size(dtype)),
          .lanes = 1};
}

std::string type_text(DLDataType type) {
  constexpr const char* kKinds[] = {"int", "uint", "float", "handle", "bfloat", "complex", "bool"};
  const std::string element = type.code < std::size(kKinds)
                                  ? detail::concat(kKinds[type.code], type.bits)
                                  : detail::concat("DLPack type ", type.code);
  return type.lanes == 1 ? element : detail::concat(element, "x", type.lanes);
}

DType read_dtype(DLDataType type) {
  for (int index = 0; index < kNumDTypes; ++index) {
    const auto dtype = static_cast<DType>(index);
    const DLDataType known = dlpack_dtype(dtype);
    if (type.code == known.code && type.bits == known.bits && type.lanes == 1) return dtype;
  }
  throw TypeError("the array's dtype must be ", kAllDTypes, ", but is ", type_text(type));
}

Device read_device(const DLDevice& device) {
  // A later DLPack has more types than this header's enum can hold.
  int32_t type = 0;
  std::memcpy(&type, &device.device_type, sizeof type);
  if (type == kDLCPU || type == kDLCUDAHost) return kCpu;
  if (type != kDLCUDA || device.device_id < 0 || device.device_id > UINT8_MAX) {
    throw ValueError("the array must be on cpu or cuda, but is on DLPack device (", type, ", ",
                     device.device_id, ")");
  }
  return {Backend::Cuda, static_cast<uint8_t>(device.device_id)};
}

/// Null if there is no such address, which only an empty array gets away with.
void* first_element(const DLTensor& array) {
  const auto start = reinterpret_cast<uintptr_t>(array.data);
  if (start == 0 || array.byte_offset > UINTPTR_MAX - start) return nullptr;
  return reinterpret_cast<void*>(start + array.byte_offset);
}

template <class Managed>
void call_deleter(void* context) {
  auto* managed = static_cast<Managed*>(context);
  if (managed->deleter != nullptr) managed->deleter(managed);
}

template <class Managed>
Tensor adopt(Managed* managed, bool read_only, void (*release)(void*)) {
  const DLTensor& array = managed->dl_tensor;
  if (array.ndim < 0 || (array.ndim > 0 && array.shape == nullptr)) {
    throw ValueError("the array has rank ", array.ndim, " but no sizes");
  }
  const auto rank = static_cast<size_t>(array.ndim);
  if (rank > kMaxRank) detail::throw_rank_too_high(rank);
  const IntList sizes(array.shape, rank);
  void* data = first_element(array);
  if (data == nullptr && checked_numel(sizes) != 0) {
    throw ValueError("the array has sizes ", sizes, ", but its data and its byte_offset ",
                     array.byte_offset, " lead to no address");
  }
  return from_blob(data, sizes, read_dtype(array.dtype),
                   {.strides = {array.strides, array.strides != nullptr ? rank : 0},
                    .device = read_device(array.device),
                    .read_only = read_only,
                    .release = release != nullptr ? release : call_deleter<Managed>,
                    .context = managed});
}

/// Keeps a tensor alive, and counted as shared, for as long as its taker has it.
template <class Managed>
class Export {
 public:
  static Managed* make(const Tensor& tensor) {
    if (!tensor.defined()) throw ValueError("cannot export an undefined tensor");
    return &(new Export(tensor, dlpack_device(tensor.device())))->managed_;
  }

  Export(const Export&) = delete;
  Export& operator=(const Export&) = delete;

 private:
  Export(const Tensor& tensor, DLDevice device) : tensor_(tensor) {
    detail::TensorImpl& impl = tensor.impl();
    managed_.dl_tensor = {.data = impl.data,
                          .device = device,
                          .ndim = impl.rank,
                          .dtype = dlpack_dtype(impl.dtype),
                          .shape = impl.sizes(),
                          .strides = impl.strides(),
                          .byte_offset = 0};
    managed_.manager_ctx = this;
    managed_.deleter = [](Managed* self) { delete static_cast<Export*>(self->manager_ctx); };
    ++impl.storage->outside_writers;
  }

  ~Export() {
    // The taker may have written. The version rises first, so that whoever sees no outside writer
    // also sees that casts from before the export are stale.
    detail::Storage& storage = *tensor_.impl().storage;
    storage.version += detail::kPossibleWrite;
    --storage.outside_writers;
  }

  Tensor tensor_;
  Managed managed_{};
};

}  // namespace

DLManagedTensorVersioned* to_dlpack(const Tensor& tensor) {
  DLManagedTensorVersioned* managed = Export<DLManagedTensorVersioned>::make(tensor);
  managed->version = kDLPackVersion;
  managed->flags = tensor.is_read_only() ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
  return managed;
}

DLManagedTensor* to_unversioned_dlpack(const Tensor& tensor) {
  if (tensor.is_read_only()) {
    throw ValueError("a read-only tensor can be shared only through DLPack 1.0 or later");
  }
  return Export<DLManagedTensor>::make(tensor);
}

Tensor from_dlpack(DLManagedTensorVersioned* managed, void (*release)(void*)) {
  if (managed == nullptr) throw ValueError("the DLPack array is null");
  if (managed->version.major != kDLPackVersion.major) {
    throw ValueError("the array must use DLPack ", kDLPackVersion.major, ".x, but uses ",
                     managed->version.major, ".", managed->version.minor);
  }
  return adopt(managed, (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0, release);
}

Tensor from_dlpack(DLManagedTensor* managed, void (*release)(void*)) {
  if (managed == nullptr) throw ValueError("the DLPack array is null");
  return adopt(managed, /*read_only=*/false, release);
}

DLDevice dlpack_device(Device device) {
  if (device.is_cpu()) return {kDLCPU, 0};
  if (device.backend() == Backend::Cuda) return {kDLCUDA, device.index()};
  throw ValueError("only a tensor on cpu or cuda can be shared, but this one is on ", device);
}

}  // namespace opsmith
