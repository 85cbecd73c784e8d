#include "operands.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

namespace opsmith::engine_test {
namespace {

constexpr int64_t kGuardElements = 67;

template <class T>
T pick(Random& random, std::initializer_list<T> choices) {
  return choices.begin()[random() % choices.size()];
}

/// The offset of each index of `sizes`, in row-major order.
Sizes offsets(IntList sizes, IntList strides) {
  Sizes result{0};
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    Sizes longer;
    for (const int64_t offset : result) {
      for (int64_t i = 0; i < sizes[dim]; ++i) {
        longer.push_back(offset + i * strides[dim]);
      }
    }
    result = std::move(longer);
  }
  return result;
}

Sizes broadcast_strides(const Tensor& tensor, size_t rank) {
  Sizes strides(rank - tensor.sizes().size(), 0);
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    strides.push_back(tensor.size(dim) == 1 ? 0 : tensor.stride(dim));
  }
  return strides;
}

}  // namespace

Tensor guarded(IntList sizes, DType dtype, const Layout& layout) {
  Sizes strides(sizes.size());
  int64_t extent = 1;
  int64_t offset = kGuardElements;
  for (size_t place = sizes.size(); place-- > 0;) {
    const size_t dim = layout.order.empty() ? place : layout.order[place];
    const int64_t step = layout.steps.empty() ? 1 : layout.steps[dim];
    const int64_t size = std::max<int64_t>(sizes[dim], 1);
    strides[dim] = extent * step;
    if (step < 0) offset -= strides[dim] * (size - 1);
    extent *= size * std::abs(step);
    if (place == sizes.size() - 1) extent += layout.row_padding;
  }
  const Tensor memory = allocate({extent + 2 * kGuardElements}, dtype);
  std::memset(memory.mutable_data(), 0xFF, memory.numel() * element_size(dtype));
  return make_view(memory, sizes, strides, offset);
}

bool guards_hold(const Tensor& tensor) {
  const int64_t bytes = element_size(tensor.dtype());
  auto* data = static_cast<char*>(tensor.mutable_data());
  for (const int64_t offset : offsets(tensor.sizes(), tensor.strides())) {
    std::memset(data + offset * bytes, 0xFF, bytes);
  }
  const Tensor memory = tensor.base();
  const auto* first = static_cast<const uint8_t*>(memory.data());
  return std::count(first, first + memory.numel() * bytes, 0xFF) == memory.numel() * bytes;
}

Tensor assign(const Tensor& tensor, const std::function<double(int64_t)>& value) {
  visit_dtype(tensor.dtype(), [&]<class T>(std::type_identity<T>) {
    T* data = tensor.mutable_data<T>();
    int64_t index = 0;
    for (const int64_t offset : offsets(tensor.sizes(), tensor.strides())) {
      data[offset] = cast_element<T>(value(index++));
    }
  });
  return tensor;
}

Tensor with_integers(const Tensor& tensor, Random& random, int low, int high) {
  return assign(tensor,
                [&](int64_t) { return low + static_cast<int>(random() % (high - low + 1)); });
}

Tensor with_noise(const Tensor& tensor, Random& random) {
  return assign(tensor, [&](int64_t) { return std::uniform_real_distribution(0.5, 1.5)(random); });
}

Sizes random_sizes(Random& random, int64_t max_elements) {
  Sizes sizes;
  int64_t room = max_elements;
  for (int rank = pick(random, {0, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5}); rank > 0; --rank) {
    const int size =
        pick(random, {1, 2, 3, 3, 4, 7, 8, 15, 16, 17, 33, 47, 48, 64, 130, 1100, 5000});
    sizes.push_back(std::min<int64_t>(size, room));
    room /= sizes.back();
  }
  std::shuffle(sizes.begin(), sizes.end(), random);
  return sizes;
}

Layout random_layout(Random& random, size_t rank) {
  Layout layout{Sizes(rank), Sizes(rank, 1), pick(random, {0, 0, 0, 5})};
  std::iota(layout.order.begin(), layout.order.end(), 0);
  if (random() % 2 == 0) std::shuffle(layout.order.begin(), layout.order.end(), random);
  for (int changes = pick(random, {0, 0, 1, 2}); changes > 0 && rank > 0; --changes) {
    layout.steps[random() % rank] = pick(random, {-2, -1, -1, 2, 3});
  }
  return layout;
}

Tensor random_operand(Random& random, IntList sizes, DType dtype) {
  if (random() % 8 == 0) sizes = sizes.last(random() % (sizes.size() + 1));
  Sizes stored(sizes.begin(), sizes.end());
  for (int64_t& size : stored) {
    if (random() % 6 == 0) size = 1;
  }
  Tensor tensor =
      with_integers(guarded(stored, dtype, random_layout(random, stored.size())), random);
  if (random() % 2 == 0) return tensor;
  return make_view(tensor, sizes, broadcast_strides(tensor, sizes.size()));
}

Values values_of(const Tensor& tensor, IntList sizes) {
  Values values;
  visit_dtype(tensor.dtype(), [&]<class T>(std::type_identity<T>) {
    const T* data = tensor.data<T>();
    for (const int64_t offset : offsets(sizes, broadcast_strides(tensor, sizes.size()))) {
      values.push_back(cast_element<double>(data[offset]));
    }
  });
  return values;
}

std::vector<Values> group(const Values& values, IntList sizes, uint32_t dims) {
  Sizes strides(sizes.size(), 0);
  int64_t count = 1;
  for (size_t dim = sizes.size(); dim-- > 0;) {
    if ((dims >> dim & 1U) != 0) continue;
    strides[dim] = count;
    count *= sizes[dim];
  }
  std::vector<Values> groups(count);
  const Sizes places = offsets(sizes, strides);
  for (size_t i = 0; i < places.size(); ++i) {
    groups[places[i]].push_back(values[i]);
  }
  return groups;
}

testing::AssertionResult holds(const Tensor& tensor, const Values& expected) {
  const Values actual = values_of(tensor);
  if (actual.size() != expected.size()) {
    return testing::AssertionFailure() << layout_of(tensor) << " should have " << expected.size();
  }
  for (size_t i = 0; i < actual.size(); ++i) {
    const double wanted = visit_dtype(tensor.dtype(), [&]<class T>(std::type_identity<T>) {
      return cast_element<double>(cast_element<T>(expected[i]));
    });
    if (actual[i] == wanted || (std::isnan(actual[i]) && std::isnan(wanted))) continue;
    return testing::AssertionFailure() << "element " << i << " of " << layout_of(tensor) << " is "
                                       << actual[i] << ", but should be " << wanted;
  }
  return testing::AssertionSuccess();
}

std::string layout_of(const Tensor& tensor) {
  return describe(tensor).append(" with strides ").append(to_string(tensor.strides())).append("; ");
}

}  // namespace opsmith::engine_test
