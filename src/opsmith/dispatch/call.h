// A call in flight, and the one test that decides whether it goes through the layers.
#pragma once

#include <opsmith/core/backend.h>
#include <opsmith/dispatch/op.h>

#include <tuple>

namespace opsmith::detail {

struct Call {
  const Op* op = nullptr;
  Form form = Form::Plain;
  /// Where the results go: `out`, or for the in-place form the first argument.
  TensorList out = {};
  /// Set by autocast in place of a cast: treat float16, bfloat16 and float32 arguments as float32.
  bool widen = false;
  /// Only in the layers: one for each of the op's arguments and results.
  Value* arguments = nullptr;
  Value* results = nullptr;
};

enum Layer : uint32_t {
  kObserverLayer = 1 << 0,
  kAutocastLayer = 1 << 1,
};

/// The layers that are on in this thread. Reading it is one load.
[[gnu::tls_model("initial-exec")]] extern OPSMITH_API constinit thread_local uint32_t active_layers;

/// Whether this thread records gradients. It is no layer, since only flagged arguments bring it in.
[[gnu::tls_model("initial-exec")]] extern OPSMITH_API constinit thread_local bool grad_enabled;

/// Whether the op has no kernel, and runs wherever the ops that it calls do.
inline bool is_made_of_parts(const Op& op) {
  return op.body == Body::Composite || op.body == Body::AnyBackend;
}

template <class T>
uint32_t flags_of(const T& argument) {
  if constexpr (std::same_as<T, Tensor>) {
    return argument.impl().load_flags();
  } else if constexpr (std::same_as<T, OptionalTensor> || std::same_as<T, std::optional<Device>>) {
    return argument ? flags_of(*argument) : 0;
  } else if constexpr (std::same_as<T, Device>) {
    return is_boxed(argument.backend()) ? kBoxedBackend : 0;
  } else if constexpr (std::same_as<T, TensorList>) {
    uint32_t flags = 0;
    for (const Tensor& tensor : argument) {
      flags |= tensor.impl().load_flags();
    }
    return flags;
  } else {
    return 0;
  }
}

template <class... Arguments>
bool needs_layers(const Call& call, const Arguments&... arguments) {
  const uint32_t flags = (flags_of(call.out) | ... | flags_of(arguments));
  return (active_layers | (flags & kLayerFlags)) != 0;
}

/// Runs a boxed call whose arguments have the op's types: observers, autocast, autograd and then
/// the op. The layers may replace the arguments.
OPSMITH_API void run_layers(Call& call);

/// The part of run_layers that comes after autocast.
OPSMITH_API void run_below_autocast(Call& call);

/// The part that comes after autograd.
void run_below_autograd(Call& call);

/// The flags of all the tensors of a boxed call.
uint32_t tensor_flags(const Call& call);

/// The name that the caller used, such as "add" or "add_".
OPSMITH_API std::string called_name(const Call& call);

/// Rethrows the Error being handled, with the op's name in front.
[[noreturn]] OPSMITH_API void rethrow_in(const Call& call, Error& error);

/// The same for any exception. A std::bad_alloc becomes a MemoryError, and others pass unchanged.
[[noreturn]] OPSMITH_API void rethrow_in(const Call& call);

/// How a result type is boxed.
template <class Result>
struct Boxing {
  static constexpr size_t kCount = 1;
  static void box(Value* results, Result result) { results[0] = Value(std::move(result)); }
  static Result unbox(const Value* results) { return results[0].as<Result>(); }
};

template <>
struct Boxing<void> {
  static constexpr size_t kCount = 0;
  static void unbox(const Value* /*results*/) {}
};

template <class... Items>
struct Boxing<std::tuple<Items...>> {
  static constexpr size_t kCount = sizeof...(Items);
  static void box(Value* results, std::tuple<Items...> result) {
    std::apply([&](Items&... items) { ((*results++ = Value(std::move(items))), ...); }, result);
  }
  static std::tuple<Items...> unbox(const Value* results) {
    return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      return std::tuple<Items...>{results[kIndex].template as<Items>()...};
    }(std::index_sequence_for<Items...>{});
  }
};

template <class Result>
void box_results(const Call& call, Result result) {
  Boxing<Result>::box(call.results, std::move(result));
}

/// The slow path of a typed wrapper: boxes the call and hands it to `run`. Ops with the same types
/// share one copy of it.
template <class Result, class... Arguments>
[[gnu::noinline]] Result call_boxed(void (*run)(Call&), Call call, const Arguments&... arguments) {
  Value boxed[sizeof...(Arguments) + 1] = {Value(arguments)...};
  Value results[Boxing<Result>::kCount + 1];
  call.arguments = boxed;
  call.results = results;
  run(call);
  return Boxing<Result>::unbox(results);
}

}  // namespace opsmith::detail
