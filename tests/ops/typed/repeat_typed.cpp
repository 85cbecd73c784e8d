// An observer that repeats each boxed call through the op's typed wrapper, and throws if the
// results differ. test_typed_calls.py writes typed_calls.inc, and builds and loads this.
#include <opsmith/opsmith.h>

#include <cstring>
#include <map>

namespace {

using namespace opsmith;
using Results = std::vector<Value>;

template <class T>
Results box(const T& result) {
  return {Value(result)};
}

template <class... T>
Results box(const std::tuple<T...>& results) {
  return std::apply([](const T&... each) { return Results{Value(each)...}; }, results);
}

const std::map<std::string, Results (*)(List<Value>)> kTypedCalls = {
#include "typed_calls.inc"
};

bool have_same_bits(const Tensor& a, const Tensor& b) {
  const Tensor left = contiguous(a);
  const Tensor right = contiguous(b);
  const auto bytes = static_cast<size_t>(a.numel() * element_size(a.dtype()));
  return bytes == 0 || std::memcmp(left.data(), right.data(), bytes) == 0;
}

bool are_same(const Value& boxed, const Value& typed, bool is_initialized) {
  if (to_string(boxed) != to_string(typed)) return false;  // a tensor's dtype, sizes and device
  for (size_t i = 0; i < boxed.tensors().size(); ++i) {
    const Tensor& a = boxed.tensors()[i];
    const Tensor& b = typed.tensors()[i];
    if (a.strides() != b.strides() || (is_initialized && !have_same_bits(a, b))) return false;
  }
  return true;
}

class RepeatTyped : public Observer {
  void after(const ObservedCall& call) override {
    if (call.depth > 0) return;
    const std::string name = qualified_name(call.op);
    manual_seed(0);
    const Results typed = kTypedCalls.at(name)(call.arguments);
    for (size_t i = 0; i < typed.size(); ++i) {
      if (!are_same(call.results[i], typed[i], !name.starts_with("empty"))) {
        throw ValueError("result ", i, " of the typed call of ", name, " is not the boxed call's");
      }
    }
    last_checked = name;
  }

 public:
  std::string last_checked;
};

RepeatTyped observer;
std::optional<ObserverScope> scope;

}  // namespace

extern "C" void start() {
  observer.last_checked.clear();
  scope.emplace(observer);
}

/// Returns the name of the last overload that passed.
extern "C" const char* stop() {
  scope.reset();
  return observer.last_checked.c_str();
}
