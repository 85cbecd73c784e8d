#include "tensor_plan.h"

#include <opsmith/core/make_tensor.h>

#include <numeric>

#include "choices.h"

namespace opsmith::fuzz {
namespace {

/// The dimensions, from the fastest in memory to the slowest.
std::vector<size_t> memory_order(const TensorPlan& plan, Choices& choices) {
  std::vector<size_t> order(plan.sizes.size());
  std::iota(order.rbegin(), order.rend(), 0);
  if (plan.layout == Layout::ChannelsLast && order.size() > 2) {
    std::rotate(order.begin(), order.end() - 2, order.end() - 1);
  } else if (plan.layout == Layout::Permuted) {
    for (size_t& dim : order) {
      std::swap(dim, choices.among(order));
    }
  }
  return order;
}

std::vector<int64_t> strides_of(const TensorPlan& plan) {
  Choices choices(plan.seed);
  const bool is_empty = std::ranges::count(plan.sizes, 0) != 0;
  std::vector<int64_t> strides(plan.sizes.size());
  int64_t step = 1;
  for (const size_t dim : memory_order(plan, choices)) {
    const int64_t size = plan.sizes[dim];
    const bool is_odd = choices.one_in(2);
    if (is_odd && plan.layout == Layout::Broadcast) continue;
    const int64_t gap = is_odd && plan.layout == Layout::Gaps && step < 1 << 14 ? 2 : 1;
    int64_t next = 0;
    // Only broadcasting gives a tensor more elements than there are addresses.
    if (__builtin_mul_overflow(step * gap, std::max<int64_t>(size, 1), &next) ||
        next > INT64_MAX / element_size(plan.dtype)) {
      continue;
    }
    strides[dim] = is_odd && plan.layout == Layout::Reversed ? -step : step * gap;
    if (plan.layout == Layout::Tangled && size < 1 << 14) strides[dim] = choices.between(-3, 5);
    step = next;
  }
  for (size_t dim = 0; dim < strides.size() && plan.has_wild_strides; ++dim) {
    if (is_empty || plan.sizes[dim] == 1) strides[dim] = choices.extreme_int();
  }
  return strides;
}

Scalar draw_element(const TensorPlan& plan, Choices& choices) {
  const bool floats = is_floating(plan.dtype);
  if (plan.filling == Filling::Zeros) return 0;
  if (plan.filling == Filling::Ones) return 1;
  if (plan.filling == Filling::Size) return 2 + plan.seed % 3;
  if (plan.filling == Filling::Extremes && choices.one_in(3)) {
    return floats ? Scalar(choices.extreme_float()) : Scalar(choices.extreme_int());
  }
  if (plan.filling == Filling::Fractions) {
    return floats ? Scalar(static_cast<double>(choices.between(1, 63)) / 64) : choices.one_in(2);
  }
  return floats ? Scalar(static_cast<double>(choices.between(-40, 40)) / 16) : choices.below(3);
}

/// A short pattern is repeated, since drawing each element would take longer than the op.
void fill(const TensorPlan& plan, char* memory, size_t bytes) {
  constexpr size_t kPeriod = 37;
  Choices choices(plan.seed);
  const auto width = static_cast<size_t>(element_size(plan.dtype));
  const size_t period = std::min(bytes, kPeriod * width);
  for (size_t at = 0; at < period; at += width) {
    uint64_t word = choices.bits();
    visit_dtype(plan.dtype, [&]<class T>(std::type_identity<T>) {
      const T element = draw_element(plan, choices).to<T>();
      if (plan.filling != Filling::Noise) std::memcpy(&word, &element, width);
    });
    std::memcpy(memory + at, &word, width);
  }
  for (size_t done = period; done < bytes; done *= 2) {
    std::memcpy(memory + done, memory, std::min(done, bytes - done));
  }
}

}  // namespace

Dimname name_of_dim(size_t dim) { return std::string(1, static_cast<char>('A' + dim)); }

std::string to_string(const TensorPlan& plan) {
  if (plan.is_undefined) return "undefined";
  constexpr const char* kFillings[] = {"small",  "fractions", "zeros", "ones",
                                       "a size", "extremes",  "noise"};
  const auto word = [](bool applies, const char* text) { return applies ? text : ""; };
  return detail::concat(plan.dtype, IntList(plan.sizes), "{strides ", IntList(strides_of(plan)),
                        " of ", kFillings[static_cast<int>(plan.filling)],
                        word(plan.is_misaligned, " misaligned"),
                        word(plan.is_read_only, " read-only"), word(plan.is_named, " named"),
                        word(plan.is_always_meta, " meta"), word(plan.is_alias, " alias"),
                        word(plan.requires_grad, " requires_grad"), "}");
}

char* TensorMaker::find_room(const TensorPlan& plan, size_t bytes) {
  const size_t shift = plan.is_misaligned ? 1 : 0;
  for (size_t tried = 0; tried < blocks_.size() && plan.is_alias; ++tried) {
    std::vector<char>& block = blocks_[(plan.seed % 64 + tried) % blocks_.size()].bytes;
    if (block.size() < bytes + shift) continue;
    const size_t spare = block.size() - bytes - shift;
    return block.data() + shift + (plan.seed % 3 == 0 ? spare - spare % 8 : 0);
  }
  Block& block = blocks_.emplace_back(Block{std::vector<char>(bytes + shift), {}});
  fill(plan, block.bytes.data() + shift, bytes);
  block.original = block.bytes;
  return block.bytes.data() + shift;
}

Tensor TensorMaker::make(const TensorPlan& plan) {
  if (plan.is_undefined) return {};
  const bool is_empty = checked_numel(plan.sizes) == 0;
  Tensor tensor;
  if (device_.is_meta() || plan.is_always_meta) {
    TensorPlan tame = plan;
    tame.has_wild_strides = false;  // they come only with memory from outside
    tensor = make_view(allocate({}, plan.dtype, kMeta), plan.sizes, strides_of(tame)).detach();
  } else {
    const std::vector<int64_t> strides = strides_of(plan);
    const int64_t width = element_size(plan.dtype);
    int64_t before = 0;
    int64_t after = 0;
    for (size_t dim = 0; dim < strides.size() && !is_empty; ++dim) {
      const int64_t reach = (plan.sizes[dim] - 1) * strides[dim];
      (reach < 0 ? before : after) += std::abs(reach);
    }
    char* first =
        is_empty ? nullptr : find_room(plan, (before + 1 + after) * width) + before * width;
    tensor = from_blob(first, plan.sizes, plan.dtype,
                       {.strides = strides, .read_only = plan.is_read_only});
  }
  if (plan.is_named) {
    std::vector<Dimname> names(plan.sizes.size());
    for (size_t dim = 0; dim < names.size(); ++dim) {
      names[dim] = name_of_dim(dim);
    }
    tensor = tensor.rename(names);
  }
  if (plan.requires_grad && is_floating(plan.dtype)) tensor.requires_grad_();
  return tensor;
}

bool TensorMaker::is_intact(TensorList written) const {
  return std::ranges::all_of(blocks_, [&](const Block& block) {
    const auto lies_here = [&](const Tensor& tensor) {
      return reinterpret_cast<uintptr_t>(tensor.impl().data) -
                 reinterpret_cast<uintptr_t>(block.bytes.data()) <
             block.bytes.size();
    };
    return block.bytes == block.original || std::ranges::any_of(written, lies_here);
  });
}

}  // namespace opsmith::fuzz
