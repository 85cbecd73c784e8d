// What only C++ can do to observers. tests/python reads the shipped ones' output.
#include <opsmith/core/device_runtime.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "checks.h"

namespace opsmith {
namespace {

using Lines = std::vector<std::string>;

struct Events : Observer {
  void after(const ObservedCall& call) override {
    if (call.depth == 0) lines.emplace_back(call.op.name);
  }
  void cast(const ObservedCast& cast) override {
    lines.push_back(detail::concat(cast.op.arguments[cast.argument].name, " to ", cast.to));
  }
  void after_backward(const ObservedBackward& step) override {
    lines.push_back(detail::concat(step.op.name, " gives ", describe(step.gradients[0])));
  }

  Lines lines;
};

TEST(ObserverScopes, EndInAnyOrder) {
  const Tensor x = counting({2});
  Events first;
  Events second;
  ObserverScope outer(first);
  ObserverScope inner(second);
  neg(x);
  outer.end();
  exp(x);
  inner.end();
  sin(x);
  EXPECT_EQ(first.lines, Lines{"neg"});
  EXPECT_EQ(second.lines, (Lines{"neg", "exp"}));
  EXPECT_FALSE(detail::is_observed());
}

TEST(ObserverScopes, EndFromAnotherThreadAndThenLetGo) {
  const Tensor x = counting({2});
  const auto events = std::make_shared<Events>();
  auto scope = std::make_unique<ObserverScope>(events);
  neg(x);
  std::thread([&] { scope.reset(); }).join();
  exp(x);
  EXPECT_EQ(events->lines, Lines{"neg"});
  EXPECT_EQ(events.use_count(), 1);
  EXPECT_FALSE(detail::is_observed());
}

TEST(Observers, SeeCastsAndStepsOfBackward) {
  const Tensor x = counting({2, 2});
  const Tensor loss = sum(counting({3}).requires_grad_());
  Events events;
  const ObserverScope scope(events);
  {
    const Autocast region{DType::Float16};
    mm(x, x);
  }
  EXPECT_EQ(events.lines, (Lines{"self to float16", "mat2 to float16", "mm"}));
  loss.backward();
  EXPECT_EQ(std::ranges::count(events.lines, "sum gives float32[3]"), 1);
}

TEST(ShippedObservers, RecordACallThatAnotherObserverFails) {
  struct Refuser : Observer {
    void before(const ObservedCall& /*call*/) override { throw Error("caf\xC3\xA9 \xFF\xC3"); }
  } refuser;
  const Tensor x = counting({2});
  Profiler profiler;
  CallGraph graph;
  const ObserverScope refusing(refuser);
  const ObserverScope timing(profiler);
  const ObserverScope drawing(graph);
  EXPECT_THROW(neg(x), Error);
  EXPECT_EQ(profiler.rows().at(0).failures, 1);
  // Bytes that are not UTF-8 would spoil either file.
  const std::string spelled = "caf\xC3\xA9 \\\\xff\\\\xc3";
  EXPECT_NE(profiler.chrome_trace().find(spelled), std::string::npos);
  EXPECT_NE(graph.dot().find(spelled), std::string::npos);
}

/// A device whose kernels return at once, and leave their work for whoever waits for the stream.
struct Queue final : DeviceRuntime {
  void synchronize(StreamId /*stream*/) override {
    std::this_thread::sleep_for(std::exchange(work, {}));
  }
  bool is_capturing(StreamId /*stream*/) override { return capturing; }
  StreamId current_stream(Device device) override { return {device}; }
  void* allocate(size_t bytes, Device /*device*/) override { return std::malloc(bytes); }
  void deallocate(void* data, size_t, Device) noexcept override { std::free(data); }

  int device_count() noexcept override { return 1; }
  Device current_device() override { return "queue"; }
  void set_device(Device) override {}
  StreamId side_stream(Device device) override { return {device}; }
  void set_stream(StreamId) override {}
  void wait_stream(StreamId, StreamId) override {}
  void synchronize(Device) override {}
  void record_stream(const Tensor&, StreamId) override {}
  void keep_until_done(std::shared_ptr<const void>, StreamId) noexcept override {}
  MemoryUse memory_use(Device) override { return {}; }
  void empty_cache() override {}
  std::unique_ptr<DeviceGraph> capture(const std::function<void()>&) override { return nullptr; }
  bool is_from_this_capture(const Tensor&) override { return false; }

  std::chrono::milliseconds work = {};
  bool capturing = false;
};

TEST(ShippedObservers, TimeTheWorkOnADeviceUnlessToldNotToOrItIsCapturing) {
  using namespace std::chrono_literals;
  static Queue queue;
  const Backend backend = register_backend("queue", queue);
  register_fallback(backend, [](const KernelArguments& /*call*/) { queue.work += 5ms; });
  const Tensor x = allocate({2}, DType::Float32, backend);
  const auto time_a_call = [&](ProfilerOptions options) {
    Profiler profiler(options);
    const ObserverScope scope(profiler);
    neg(x);
    return std::chrono::nanoseconds(profiler.rows().at(0).self_ns);
  };
  EXPECT_GE(time_a_call({}), 5ms);
  EXPECT_EQ(queue.work, 0ms);
  time_a_call({.synchronize = false});
  EXPECT_EQ(queue.work, 5ms);
  queue.capturing = true;
  time_a_call({});
  EXPECT_EQ(queue.work, 10ms);
}

}  // namespace
}  // namespace opsmith
