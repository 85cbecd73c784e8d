// Imports DLPack structs with any values in their fields, and holds the import to this:
//
// - It accepts just those that could describe an array of a known dtype in the host's memory.
// - The tensor has the array's elements, and exports as the same array.
// - The deleter runs once, when the last user is gone. After an error it does not run.
#include <opsmith/core/dlpack.h>
#include <opsmith/core/make_tensor.h>
#include <opsmith/dispatch/call_by_name.h>
#include <sys/mman.h>

#include <memory>

#include "choices.h"
#include "report.h"

namespace opsmith::fuzz {
namespace {

using Wide = __int128_t;

/// In the order of DType.
constexpr DLDataType kKnownTypes[] = {
    {6, 8, 1},       {kDLUInt, 8, 1},   {kDLInt, 8, 1},     {kDLInt, 16, 1},   {kDLInt, 32, 1},
    {kDLInt, 64, 1}, {kDLFloat, 16, 1}, {kDLBfloat, 16, 1}, {kDLFloat, 32, 1}, {kDLFloat, 64, 1}};

constexpr int64_t kMostCopied = 2048;  // elements

/// Bytes from the first element: to the lowest, and to the end of the highest.
struct Extent {
  Wide before = 0;
  Wide after = 0;
};

/// A producer's array: the fields of its struct, and the memory that they speak of.
class Array {
 public:
  explicit Array(Choices& choices) : choices_(choices), wildness_(choices.among({6, 16, 60})) {
    draw_type_and_device();
    draw_geometry();
    place_in_memory();
  }

  ~Array() {
    if (mapped_ != nullptr) munmap(mapped_, mapped_bytes_);
  }

  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;

  const DLTensor& fields() const { return fields_; }
  IntList sizes() const { return sizes_; }
  int64_t width() const { return fields_.dtype.bits / 8; }
  bool is_on_cuda() const { return device_type_ == kDLCUDA; }
  bool is_valid() const { return is_valid_; }
  /// A valid array lacks memory only where it is larger than this machine can map.
  bool has_memory() const { return has_memory_; }
  uintptr_t first() const {
    return reinterpret_cast<uintptr_t>(fields_.data) + fields_.byte_offset;
  }

  std::optional<DType> dtype() const {
    for (int index = 0; index < kNumDTypes; ++index) {
      if (std::memcmp(&kKnownTypes[index], &fields_.dtype, sizeof(DLDataType)) == 0) {
        return static_cast<DType>(index);
      }
    }
    return std::nullopt;
  }

  /// The element at this place in row-major order.
  const void* element(int64_t place) const {
    int64_t offset = place;
    if (fields_.strides != nullptr) {
      offset = 0;
      for (size_t dim = sizes_.size(); dim-- > 0; place /= sizes_[dim]) {
        offset += place % sizes_[dim] * strides_[dim];
      }
    }
    return as_pointer(first() + offset * width());
  }

  std::string describe() const {
    const DLDataType type = fields_.dtype;
    return detail::concat(
        "type ", type.code, "/", type.bits, "/", type.lanes, ", device ", device_type_, ":",
        fields_.device.device_id, ", ndim ", fields_.ndim, ", shape ",
        fields_.shape != nullptr ? to_string(sizes()) : "null", ", strides ",
        fields_.strides != nullptr ? to_string(IntList(strides_)) : "null", ", data ",
        reinterpret_cast<uintptr_t>(fields_.data), " + ", fields_.byte_offset);
  }

 private:
  static void* as_pointer(uintptr_t address) { return std::bit_cast<void*>(address); }

  bool is_wild() { return choices_.one_in(wildness_); }

  void draw_type_and_device() {
    fields_.dtype = choices_.among(kKnownTypes);
    if (is_wild()) fields_.dtype.code = choices_.among<uint8_t>({0, 1, 2, 3, 4, 5, 6, 7, 255});
    if (is_wild()) fields_.dtype.bits = choices_.among<uint8_t>({0, 1, 4, 8, 24, 64, 128, 255});
    if (is_wild()) fields_.dtype.lanes = choices_.among<uint16_t>({0, 2, 257, 65535});
    device_type_ = choices_.among({kDLCPU, kDLCUDAHost});
    if (is_wild())
      device_type_ = choices_.among<int32_t>({0, kDLCUDA, 4, 10, 13, 99, -1, INT32_MAX});
    std::memcpy(&fields_.device.device_type, &device_type_, sizeof device_type_);
    if (is_wild()) fields_.device.device_id = choices_.among({1, 255, 256, -1, INT32_MIN});
    is_valid_ = dtype() && (device_type_ == kDLCPU || device_type_ == kDLCUDAHost);
  }

  void draw_geometry() {
    const auto rank = is_wild() ? choices_.among<size_t>({9, 16, 16, 17}) : choices_.below(5);
    const bool is_all_broadcast = is_wild();
    sizes_.resize(rank);
    strides_.resize(rank);
    for (size_t dim = 0; dim < rank; ++dim) {
      sizes_[dim] = choices_.between(1, rank < 5 || is_all_broadcast ? 7 : 2);
      if (is_wild()) sizes_[dim] = choices_.one_in(2) ? 0 : choices_.extreme_int();
      if (is_all_broadcast) continue;
      strides_[dim] = is_wild() ? choices_.extreme_int() : choices_.between(-9, 30);
    }
    fields_.ndim = static_cast<int32_t>(rank);
    if (is_wild()) fields_.ndim = choices_.among({-1, 17, 256, INT32_MAX, INT32_MIN});
    fields_.shape = is_wild() ? nullptr : sizes_.data();
    fields_.strides = choices_.one_in(4) ? nullptr : strides_.data();
    is_valid_ &= fields_.ndim >= 0 && fields_.ndim <= static_cast<int32_t>(kMaxRank) &&
                 (fields_.shape != nullptr || fields_.ndim == 0);
  }

  /// None if a count of elements or of bytes is beyond 64 bits. An empty array has no extent.
  std::optional<Extent> measure() const {
    Wide count = 1;
    for (const int64_t size : sizes_) {
      count *= size == 0 ? 1 : size;
      if (size < 0 || count > INT64_MAX) return std::nullopt;
    }
    if (std::ranges::count(sizes_, 0) != 0) return Extent{};
    Extent extent{0, fields_.strides == nullptr ? count : 1};
    for (size_t dim = 0; dim < sizes_.size() && fields_.strides != nullptr; ++dim) {
      const Wide reach = Wide{sizes_[dim] - 1} * strides_[dim];
      (reach < 0 ? extent.before : extent.after) += reach < 0 ? -reach : reach;
    }
    if (extent.before + extent.after > INT64_MAX / width()) return std::nullopt;
    return Extent{extent.before * width(), extent.after * width()};
  }

  char* find_memory(size_t bytes) {
    if (bytes <= 1 << 16) {
      heap_.resize(bytes);
      for (size_t at = 0; at < bytes; ++at) {
        heap_[at] = static_cast<char>(dtype() == DType::Bool ? at % 3 % 2 : at % 59);
      }
      return heap_.data();
    }
    void* mapped =
        mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapped == MAP_FAILED) return nullptr;
    mapped_bytes_ = bytes;
    return static_cast<char*>(mapped_ = mapped);
  }

  void place_in_memory() {
    const std::optional<Extent> measured = is_valid_ ? measure() : std::nullopt;
    const auto [before, after] = measured.value_or(Extent{});
    const size_t shift = choices_.one_in(6) ? 1 : 0;
    const char* memory = find_memory(static_cast<size_t>(before + after) + shift);
    has_memory_ = memory != nullptr || after == 0;
    uintptr_t first = reinterpret_cast<uintptr_t>(memory) + shift + static_cast<size_t>(before);
    if (!has_memory_ || is_wild()) {
      first = choices_.among<uintptr_t>({0, 8, uintptr_t{1} << 62, UINTPTR_MAX - 7});
      has_memory_ = after == 0;
    }
    fields_.byte_offset = choices_.among<uint64_t>({0, 0, 0, 1, 64});
    if (is_wild()) fields_.byte_offset = choices_.one_in(4) ? first : choices_.extreme_int();
    fields_.data = as_pointer(first - fields_.byte_offset);
    const bool has_addresses =
        fields_.byte_offset < first && before < first && first + after <= Wide{UINTPTR_MAX};
    is_valid_ = measured && (after == 0 || has_addresses);
  }

  Choices& choices_;
  size_t wildness_;
  DLTensor fields_{};
  int32_t device_type_ = 0;  // which the enum may be unable to hold
  std::vector<int64_t> sizes_;
  std::vector<int64_t> strides_;
  std::vector<char> heap_;
  void* mapped_ = nullptr;
  size_t mapped_bytes_ = 0;
  bool is_valid_ = false;
  bool has_memory_ = false;
};

void check_elements(const Tensor& tensor, const Array& array, bool prints) {
  require(tensor.sizes() == array.sizes() && tensor.dtype() == array.dtype(), "the import is ",
          describe(tensor));
  if (!array.has_memory()) return;
  if (prints) {
    require(to_string(tensor).ends_with(to_string(tensor.dtype()) + ")"), "it does not print");
  }
  if (tensor.numel() > kMostCopied) return;
  const Tensor copy = call("clone", {tensor, MemoryFormat::Contiguous})[0].as<Tensor>();
  for (int64_t place = 0; place < copy.numel(); ++place) {
    const char* copied = static_cast<const char*>(copy.data()) + place * array.width();
    require(std::memcmp(copied, array.element(place), array.width()) == 0, "element ", place,
            " differs");
  }
}

/// The same tensor, after an export and another import.
Tensor passed_on(const Tensor& tensor, Choices& choices) {
  const bool is_versioned = tensor.is_read_only() || choices.one_in(2);
  Tensor again =
      is_versioned ? from_dlpack(to_dlpack(tensor)) : from_dlpack(to_unversioned_dlpack(tensor));
  require(again.data() == tensor.data() && again.dtype() == tensor.dtype() &&
              again.sizes() == tensor.sizes() && again.strides() == tensor.strides() &&
              again.is_read_only() == tensor.is_read_only(),
          "the export is another array");
  return again;
}

/// The struct is freed by whoever ends its life, so that a sanitizer sees any later use.
template <class Managed>
void delete_struct(Managed* managed) {
  ++*static_cast<int*>(managed->manager_ctx);
  delete managed;
}

template <class Managed>
void try_an_import(Choices& choices) {
  const Array array(choices);
  const CaseInHand in_hand([&] { return array.describe(); });
  int deletions = 0;
  auto* managed = new Managed{};
  managed->dl_tensor = array.fields();
  managed->manager_ctx = &deletions;
  bool is_valid = array.is_valid();
  bool is_read_only = false;
  if constexpr (std::same_as<Managed, DLManagedTensorVersioned>) {
    managed->version = {choices.one_in(12) ? choices.among({0U, 2U, UINT32_MAX}) : 1,
                        choices.among({0U, 1U, UINT32_MAX})};
    managed->flags = choices.among<uint64_t>({0, 1, 2, choices.bits()});
    is_valid &= managed->version.major == 1;
    is_read_only = (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
  }
  const bool has_deleter = !choices.one_in(8);
  if (has_deleter) managed->deleter = delete_struct<Managed>;
  void (*release)(void*) = nullptr;
  if (choices.one_in(4)) release = [](void* self) { delete_struct(static_cast<Managed*>(self)); };

  Tensor tensor;
  try {
    tensor = from_dlpack(managed, release);
  } catch (const Error& error) {
    trace(error.what());
    require(!is_valid, "a valid array was refused: ", error.what());
  }
  if (array.dtype()) tally(to_string(*array.dtype()), tensor.defined());
  const bool is_adopted = tensor.defined() && (has_deleter || release != nullptr);
  if (tensor.defined() && !array.is_on_cuda()) {
    require(is_valid, "an array that cannot exist was accepted");
    require(tensor.is_read_only() == is_read_only, "the import has the wrong rights");
    check_elements(tensor, array, /*prints=*/choices.one_in(tensor.dim() < 5 ? 4 : 64));
    Tensor last_user = passed_on(tensor, choices);
    if (choices.one_in(2)) last_user = make_view(last_user, {0}, {1});
    tensor = Tensor();
    require(deletions == 0, "the deleter ran while the array was in use");
  }
  tensor = Tensor();
  require(deletions == (is_adopted ? 1 : 0), "the deleter ran ", deletions, " times");
  if (!is_adopted) delete managed;
}

}  // namespace
}  // namespace opsmith::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  opsmith::fuzz::Choices choices(opsmith::List<uint8_t>(data, size));
  if (choices.one_in(3)) {
    opsmith::fuzz::try_an_import<DLManagedTensor>(choices);
  } else {
    opsmith::fuzz::try_an_import<DLManagedTensorVersioned>(choices);
  }
  return 0;
}
