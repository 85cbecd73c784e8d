// OpenBLAS as a neighbour: of another BLAS, of other OpenMP users, of many threads and of a fork.
#include <dlfcn.h>
#include <gmock/gmock.h>
#include <omp.h>
#include <opsmith/core/make_tensor.h>
#include <opsmith/ops.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <latch>
#include <thread>

#include "reference.h"

// These come first in the search order, as MKL's do once PyTorch is loaded.
extern "C" {
OPSMITH_API void cblas_sgemm() { ADD_FAILURE() << "another library's cblas_sgemm was called"; }
OPSMITH_API void cblas_dgemm() { ADD_FAILURE() << "another library's cblas_dgemm was called"; }
OPSMITH_API void sgemm_() { ADD_FAILURE() << "another library's sgemm_ was called"; }
OPSMITH_API void dgemm_() { ADD_FAILURE() << "another library's dgemm_ was called"; }
}

namespace opsmith::gemm_test {
namespace {

/// Of float32 products, only much larger ones go to OpenBLAS.
struct Factors {
  Tensor multiply() const { return mm(left, right); }
  bool gives(const Tensor& result) const { return is_product(result, left, right); }

  Tensor left = random_matrix(130, 700, DType::Float64);
  Tensor right = random_matrix(700, 140, DType::Float64);
};

template <class T>
void expect_the_bits_of_openblas(const char* routine_name, int size) {
  using Routine = void (*)(int order, int left_transposition, int right_transposition, int rows,
                           int columns, int depth, T alpha, const T* left, int left_leading,
                           const T* right, int right_leading, T beta, T* out, int out_leading);
  constexpr int kRowMajor = 101;
  constexpr int kNotTransposed = 111;
  void* openblas = dlopen("libopenblas.so.0", RTLD_LAZY | RTLD_NOLOAD);
  ASSERT_NE(openblas, nullptr);
  void* routine = dlsym(openblas, routine_name);
  ASSERT_NE(routine, dlsym(RTLD_DEFAULT, routine_name));

  const Tensor factor = random_matrix(size, size, dtype_of<T>);
  const Tensor wanted = allocate({size, size}, dtype_of<T>);
  std::jthread([&] {
    omp_set_num_threads(1);
    reinterpret_cast<Routine>(routine)(kRowMajor, kNotTransposed, kNotTransposed, size, size, size,
                                       1, factor.data<T>(), size, factor.data<T>(), size, 0,
                                       wanted.mutable_data<T>(), size);
  }).join();

  const ScopedThreads threads(1);
  EXPECT_TRUE(values_of(mm(factor, factor)) == values_of(wanted));
}

TEST(OpenBlas, IsCalledEvenWhenAnotherBlasComesFirst) {
  expect_the_bits_of_openblas<float>("cblas_sgemm", 1030);
  expect_the_bits_of_openblas<double>("cblas_dgemm", 700);
}

TEST(OpenBlas, TakesEveryTranspositionAndLeadingDimension) {
  constexpr Layout kLayouts[] = {Layout::Rows, Layout::Columns, Layout::PaddedRows,
                                 Layout::PaddedColumns};
  for (const DType dtype : {DType::Float32, DType::Float64}) {
    const Tensor nans = filled({97, 101}, NAN, dtype);
    for (const Layout left_layout : kLayouts) {
      for (const Layout right_layout : kLayouts) {
        const Tensor left = random_matrix(97, 111, dtype, left_layout);
        const Tensor right = random_matrix(111, 101, dtype, right_layout);
        EXPECT_TRUE(is_product(addmm(nans, left, right, 0, -2), left, right, {}, 0, -2));
      }
    }
  }
}

TEST(OpenBlas, ComputesPartsOfOneProductOnSeveralThreads) {
  const Factors factors;
  const Tensor addend = random_dense({140}, DType::Float64);
  for (const int count : {2, 3, 4, 6}) {
    const ScopedThreads threads(count);
    const Tensor result = addmm(addend, factors.left, factors.right, 2, 3);
    EXPECT_TRUE(is_product(result, factors.left, factors.right, addend, 2, 3)) << count;
  }
}

TEST(OpenBlas, LeavesTheOpenMpThreadCountAlone) {
  const int saved = omp_get_max_threads();
  omp_set_num_threads(5);
  for (const int count : {1, 2}) {
    const ScopedThreads threads(count);
    Factors().multiply();
    EXPECT_EQ(omp_get_max_threads(), 5);
  }
  omp_set_num_threads(saved);
}

TEST(OpenBlas, ServesMoreCallersThanItHasBuffers) {
  constexpr int kCallers = 300;
  const ScopedThreads threads(1);
  const Tensor ones = filled({700, 140}, 1, DType::Float64);
  std::vector<Tensor> results(kCallers);
  std::latch start(kCallers);
  {
    std::vector<std::jthread> callers;
    for (Tensor& result : results) {
      callers.emplace_back([&] {
        start.arrive_and_wait();
        result = mm(transpose(ones, 0, 1), ones);
      });
    }
  }
  for (const Tensor& result : results) {
    EXPECT_THAT(values_of(result), testing::Each(700));
  }
}

/// The wait status of a child that checks one product. The alarm ends a child that hangs.
int multiply_in_child(const Factors& factors) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(factors.gives(factors.multiply()) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

TEST(OpenBlas, WorksInAForkedChild) {
  const ScopedThreads threads(2);
  const Factors factors;
  EXPECT_TRUE(factors.gives(factors.multiply()));
  EXPECT_EQ(multiply_in_child(factors), 0);
  EXPECT_TRUE(factors.gives(factors.multiply()));
}

TEST(OpenBlas, SurvivesAForkDuringAnotherThreadsCall) {
  const ScopedThreads threads(1);
  const Factors factors;
  const std::vector<double> wanted = values_of(factors.multiply());
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      ASSERT_EQ(values_of(factors.multiply()), wanted);
    }
  });
  for (int i = 0; i < 5; ++i) {
    EXPECT_EQ(multiply_in_child(factors), 0);
  }
}

}  // namespace
}  // namespace opsmith::gemm_test
