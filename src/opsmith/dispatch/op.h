// What the generator knows about an op, as the constant tables that it emits.
#pragma once

#include <opsmith/dispatch/value.h>

#include <typeinfo>

namespace opsmith {

/// How an op's arguments are cast inside an autocast region. docs/autocast.md has the rules.
enum class Policy : uint8_t { None, Fp16, Fp32, Promote, SetDtype, AppendDtype, Banned };

/// The name that ops.yaml uses, such as "set_dtype".
OPSMITH_API std::string to_string(Policy policy);

/// Reads any spelling that ops.yaml accepts.
OPSMITH_API Policy parse_policy(std::string_view text);

enum class Body : uint8_t { Pointwise, Reduce, Window, Composite, Kernels, AnyBackend };

/// `add`, `add_out` or `add_`.
enum class Form : uint8_t { Plain, Out, InPlace };

/// A type of the schema, without its `?` and `[]`.
enum class BaseType : uint8_t {
  Tensor,
  Scalar,
  Int,
  Float,
  Bool,
  String,
  DType,
  Device,
  Dimname,
  MemoryFormat,
};

/// An argument or a result.
struct Parameter {
  const char* name = "";
  BaseType type = BaseType::Tensor;
  bool is_list = false;
  uint8_t repeat = 0;  // the N of `T[N]`, for which a single value stands for N copies
  bool optional = false;
  bool keyword_only = false;
  bool aliased = false;  // `Tensor(a)` or `Tensor(a!)`
  bool mutated = false;  // `Tensor(a!)`
  Value (*make_default)() = nullptr;
};

/// The type as a signature spells it, such as "int[2]?".
OPSMITH_API std::string type_name(const Parameter& parameter);

inline constexpr size_t kMaxArguments = 32;
inline constexpr size_t kMaxResults = 8;

namespace detail {

struct Call;
class Backward;

/// How the results of an op get their history.
enum class Differentiation : uint8_t {
  Missing,   // backward through it is an error
  Constant,  // they get none
  ByParts,   // from the ops that it calls
  ByRules,
};

/// How the gradient of one argument is found.
struct GradientRule {
  uint8_t argument;
  /// The tensors whose elements it needs. Bit `i` is argument `i`, and the results follow from
  /// bit kMaxArguments.
  uint64_t reads = 0;
  bool is_identity = false;  // it is the result's gradient as it stands
  bool is_constant = false;  // the argument counts as not requiring grad
};

struct Gradient {
  Differentiation kind = Differentiation::Missing;
  List<GradientRule> rules = {};
  void (*backward)(Backward&) = nullptr;
  /// Stands in for `boxed_adapter` while recording, if the op is not itself made of parts.
  void (*parts)(const Call&) = nullptr;
};

/// An op's row of the dispatch table.
struct KernelRow {
  const std::type_info* kernel_type;
  /// By Backend. A cell points to a pointer to the typed kernel, since a constant expression cannot
  /// cast a function pointer.
  std::atomic<const void*> cells[kMaxBackends];
  /// The plug-in fills the cell for CUDA when it is loaded.
  bool is_in_cuda_plugin = false;
};

}  // namespace detail

/// One overload of an op. Every Op lasts as long as the process.
struct Op {
  const char* library = "";  // the schema's namespace
  const char* name = "";
  const char* overload = "";
  const char* signature = "";  // the entry's `func`
  const char* doc = "";
  List<Parameter> arguments = {};
  List<Parameter> results = {};
  Body body = Body::Kernels;
  DTypeSet dtypes = kFloatingDTypes;
  Policy autocast = Policy::None;
  const char* instead = "";  // for a banned op, the safe one
  const char* symbol = "";   // the operator that calls it, such as "+"
  bool has_out = false;
  bool has_in_place = false;
  bool crosses_devices = false;
  bool differentiable = false;
  detail::Gradient gradient = {};

  /// Unboxes the call's arguments, runs the op below the layers, and boxes its results.
  void (*boxed_adapter)(const detail::Call&) = nullptr;
  /// Casts the call's arguments and passes the call on.
  void (*autocast_wrapper)(detail::Call&) = nullptr;
  /// Passes on a call with an argument that requires grad, and records it.
  void (*autograd_wrapper)(detail::Call&) = nullptr;
  /// Null for an op that is made of other ops.
  detail::KernelRow* kernels = nullptr;
};

/// "add.Tensor" for a built-in op, "demo::swiglu" for a user's.
OPSMITH_API std::string qualified_name(const Op& op);

/// Raised whenever generated code, or a type that it shares with the runtime, changes its layout.
inline constexpr uint32_t kAbiVersion = 6;

/// The ops of one schema, in its order.
struct Library {
  // These two stay first in every version, so that any loader can read them.
  uint32_t abi_version = kAbiVersion;
  uint32_t string_size = sizeof(std::string);  // tells the C++ standard library's ABIs apart
  const char* name = "";
  List<const Op*> ops = {};
};

}  // namespace opsmith
