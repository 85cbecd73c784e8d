#include <opsmith/infer/formula/broadcast.h>

#include <algorithm>

namespace opsmith::detail {
namespace {

/// As in PyTorch, a 0-d tensor on the CPU is a number, which any device can take.
Device shared_device(List<Operand> operands, List<const Tensor*> tensors) {
  std::optional<size_t> chosen;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Device device = tensors[i]->device();
    if (device.is_cpu() && tensors[i]->dim() == 0) continue;
    if (!chosen) chosen = i;
    if (device != tensors[*chosen]->device()) {
      throw ValueError(operands[i].name, " must be on ", tensors[*chosen]->device(), " like ",
                       operands[*chosen].name, ", but is on ", device);
    }
  }
  return chosen ? tensors[*chosen]->device() : kCpu;
}

/// The size of dimension `dim`, which is negative. A missing dimension has size 1.
int64_t size_from_end(const Tensor& tensor, int64_t dim) {
  return -dim <= tensor.dim() ? tensor.size(dim) : 1;
}

[[noreturn]] void throw_size_mismatch(List<Operand> operands, List<const Tensor*> tensors,
                                      size_t later, int64_t dim) {
  size_t earlier = 0;
  while (size_from_end(*tensors[earlier], dim) == 1) {
    ++earlier;
  }
  throw ValueError("cannot broadcast ", operands[earlier].name, " ", tensors[earlier]->sizes(),
                   " with ", operands[later].name, " ", tensors[later]->sizes(), ": the sizes ",
                   tensors[earlier]->size(dim), " and ", tensors[later]->size(dim),
                   " of dimension ", dim, " differ, and neither is 1");
}

std::vector<Dimname> unified_names(List<Operand> operands, List<const Tensor*> tensors,
                                   size_t rank) {
  std::vector<Dimname> unified(rank);
  for (size_t i = 0; i < tensors.size(); ++i) {
    const DimnameList names = tensors[i]->names();
    for (size_t earlier = 0; earlier < i; ++earlier) {
      check_names_agree(operands[earlier].name, tensors[earlier]->names(), operands[i].name, names);
    }
    for (size_t dim = 0; dim < names.size(); ++dim) {
      if (names[dim].is_named()) unified[rank - names.size() + dim] = names[dim];
    }
  }
  return unified;
}

}  // namespace

Broadcast::Broadcast(List<Operand> operands, List<const Tensor*> tensors)
    : device(shared_device(operands, tensors)) {
  size_t rank = 0;
  bool named = false;
  for (const Tensor* tensor : tensors) {
    rank = std::max(rank, tensor->sizes().size());
    named |= tensor->has_names();
  }
  while (sizes.size() < rank) {
    sizes.push_back(1);
  }
  for (size_t i = 0; i < tensors.size(); ++i) {
    int64_t dim = -tensors[i]->dim();
    for (const int64_t size : tensors[i]->sizes()) {
      int64_t& met = sizes.end()[dim];
      if (met == 1) met = size;
      if (size != met && size != 1) throw_size_mismatch(operands, tensors, i, dim);
      ++dim;
    }
  }
  checked_numel(sizes);  // a reduction allocates nothing of these sizes, but counts their elements
  if (named) names = unified_names(operands, tensors, rank);
}

Dims strides_following(IntList sizes, List<const Tensor*> tensors) {
  if (std::ranges::all_of(tensors, [](const Tensor* tensor) { return tensor->is_contiguous(); })) {
    return {};
  }
  std::vector<Dims> all_strides;
  all_strides.reserve(tensors.size());
  for (const Tensor* tensor : tensors) {
    Dims& strides = all_strides.emplace_back(Dims::filled(sizes.size() - tensor->dim(), 0));
    for (int64_t dim = 0; dim < tensor->dim(); ++dim) {
      const bool repeated = tensor->sizes()[dim] != sizes[strides.size()];
      strides.push_back(repeated ? 0 : tensor->strides()[dim]);
    }
  }
  return dense_strides_like(sizes, all_strides);
}

void check_names_agree(const char* owner, DimnameList names, const char* other_owner,
                       DimnameList other_names) {
  for (size_t i = 1; i <= names.size(); ++i) {
    for (size_t j = 1; j <= other_names.size(); ++j) {
      const Dimname name = names[names.size() - i];
      const Dimname other = other_names[other_names.size() - j];
      if (!name.is_named() || !other.is_named() || (name == other) == (i == j)) continue;
      const std::string reason =
          i == j ? concat(name, " and ", other, " name the same dimension")
                 : concat(name, " is at different places, counting from the right");
      throw ValueError("the names of ", owner, " ", names, " and ", other_owner, " ", other_names,
                       " clash: ", reason);
    }
  }
}

}  // namespace opsmith::detail
