// A broad sample of ops, most of them large enough to be shared among threads.
#pragma once

#include "../checks.h"

namespace opsmith {

using Tensors = std::vector<Tensor>;

struct Operands {
  /// Leaves over the same memory.
  Operands as_leaves() const;
  Tensors floats() const;

  Tensor small = randn({6, 8});
  Tensor matrix = randn({260, 256});
  Tensor weight = randn({32, 256}).mark_weight();
  Tensor images = randn({2, 16, 20, 20});
  Tensor filters = randn({16, 16, 3, 3}).mark_weight();
  Tensor heads = randn({1, 3, 72, 16});
  Tensor labels = randint(0, 32, {260});
};

struct Sample {
  const char* name;
  Tensor (*run)(const Operands&);
  bool has_gradient = true;
};

List<Sample> samples();

/// The gradients of `leaves` that the sample gives. It leaves no `grad` behind.
Tensors gradients_of(const Sample& sample, const Operands& leaves);

bool are_equal(TensorList left, TensorList right);

/// A step of training that uses every part of the runtime which keeps state, and checks the result.
bool uses_the_whole_runtime();

/// Runs `work` on a new thread, which has no freed blocks to serve or hide an allocation. OpenMP
/// and its threads do keep some, so `work` may be repeated: only a leak grows every time.
bool leaks_on_a_thread(const std::function<void()>& work);

/// Whether OPSMITH_FULL_SWEEPS asks for the long form of each test.
bool is_full_sweep();

/// Gives ops three threads, however many cores there are.
class ServerTest : public testing::Test {
 protected:
  static constexpr int kPoolThreads = 3;

  ServerTest() { set_num_threads(kPoolThreads); }
  ~ServerTest() override {
    set_num_threads(threads_before_);
    set_cpu_cache_limit(cache_limit_before_);
  }

 private:
  int threads_before_ = get_num_threads();
  size_t cache_limit_before_ = cpu_cache_limit();
};

}  // namespace opsmith
