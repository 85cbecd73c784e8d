// A read past either end of a tensor is harmless until that end meets an unmapped page.
#include <opsmith/opsmith.h>
#include <sys/mman.h>

#include <numeric>

#include "operands.h"
#include "targets.h"

namespace opsmith::engine_test {
namespace {

using Bounds = OnEachTarget;
INSTANTIATE_TEST_SUITE_P(Targets, Bounds, testing::ValuesIn(simd_targets()), target_name);

/// Memory between two ranges that fault.
class FencedMemory {
 public:
  FencedMemory()
      : mapping_(static_cast<char*>(
            mmap(nullptr, 3 * kBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
    EXPECT_EQ(mprotect(mapping_ + kBytes, kBytes, PROT_READ | PROT_WRITE), 0);
  }
  FencedMemory(const FencedMemory&) = delete;
  FencedMemory& operator=(const FencedMemory&) = delete;
  ~FencedMemory() { munmap(mapping_, 3 * kBytes); }

  /// A matrix with positive strides that touches one of the fences.
  Tensor matrix(IntList sizes, IntList strides, DType dtype, bool at_end) const {
    const int64_t span = (sizes[0] - 1) * strides[0] + (sizes[1] - 1) * strides[1] + 1;
    char* data = mapping_ + (at_end ? 2 * kBytes - span * element_size(dtype) : kBytes);
    return from_blob(data, sizes, dtype, {.strides = strides});
  }

 private:
  static constexpr int64_t kBytes = int64_t{1} << 18;  // a multiple of any page size
  char* mapping_;
};

void expect_every_engine_reads(const Tensor& x) {
  SCOPED_TRACE(layout_of(x));
  const Values values = values_of(x);
  const Tensor zeros = assign(guarded(x.sizes(), x.dtype()), [](int64_t) { return 0; });
  EXPECT_TRUE(holds(add(zeros, x), values));
  EXPECT_TRUE(holds(guarded(x.sizes(), x.dtype()).copy_(x), values));
  EXPECT_TRUE(holds(guarded(x.sizes(), DType::Float16).copy_(x), values));
  for (const int64_t dim : {0, 1}) {
    Values totals;
    for (const Values& line : group(values, x.sizes(), 1U << dim)) {
      totals.push_back(std::accumulate(line.begin(), line.end(), 0.0));
    }
    EXPECT_TRUE(holds(sum(x, {dim}), totals));
  }
}

TEST_P(Bounds, NothingIsReadBeyondEitherEndOfATensor) {
  const FencedMemory memory;
  Random random;
  for (const DType dtype : {DType::Int8, DType::BFloat16, DType::Float32, DType::Float64}) {
    for (const int64_t rows : {1, 3, 17, 70}) {
      for (const int64_t columns : {1, 3, 9, 31, 33, 129}) {
        for (const Sizes& strides : {Sizes{columns, 1}, {1, rows}, {2 * columns, 2}, {1, 128}}) {
          for (const bool at_end : {false, true}) {
            const Tensor x = memory.matrix({rows, columns}, strides, dtype, at_end);
            expect_every_engine_reads(with_integers(x, random));
          }
        }
      }
    }
  }
}

}  // namespace
}  // namespace opsmith::engine_test
