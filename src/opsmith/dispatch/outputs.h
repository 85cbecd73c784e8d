// The rules for `out=` and in-place calls, which every kind of body shares.
#pragma once

#include <opsmith/dispatch/call.h>

namespace opsmith::detail {

/// Throws unless every element of `tensor` can be written, each to a place of its own.
OPSMITH_API void check_writable(const Tensor& tensor, const char* name);

/// Throws unless `call.out[index]` can take such a result.
OPSMITH_API void check_out(const Call& call, size_t index, IntList sizes, DType dtype,
                           Device device);

inline void note_write(const Tensor& tensor) {
  tensor.impl().storage->version.fetch_add(1, std::memory_order_relaxed);
}

/// Returns `call.out[index]`, after copying `written` there if the kernel wrote elsewhere.
OPSMITH_API Tensor store_out(const Call& call, size_t index, const Tensor& written);

/// Checks all of `call.out` and then fills it, for a body that made its own results.
OPSMITH_API void store_all_out(const Call& call, TensorList results);

/// What a composite or `any` op returns: its own results, or `out` filled with them.
inline Tensor deliver(const Call& call, Tensor result) {
  if (call.out.empty()) return result;
  store_all_out(call, {&result, 1});
  return call.out[0];
}

template <std::same_as<Tensor>... Tensors>
std::tuple<Tensors...> deliver(const Call& call, std::tuple<Tensors...> results) {
  if (call.out.empty()) return results;
  std::apply([&](const Tensors&... each) { store_all_out(call, {each...}); }, results);
  const Tensor* next = call.out.begin();
  std::apply([&](Tensors&... each) { ((each = *next++), ...); }, results);
  return results;
}

}  // namespace opsmith::detail
