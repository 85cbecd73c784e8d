// A call as a description, and the drawing of one from an op's signature.
#pragma once

#include <opsmith/dispatch/op.h>

#include "choices.h"
#include "tensor_plan.h"

namespace opsmith::fuzz {

struct ArgumentPlan {
  Value value;  // unless it is made of tensors
  std::vector<TensorPlan> tensors = {};
  bool is_tensor_list = false;
};

struct CallPlan {
  const Op* op = nullptr;
  std::vector<ArgumentPlan> arguments;
  std::vector<TensorPlan> out = {};
  std::string name = {};  // empty for a call by Op
  bool is_in_place = false;
  std::optional<DType> autocast = {};
};

std::string to_string(const CallPlan& plan);

/// Draws the arguments of one call. They share a dtype and a few sizes, so that they tend to fit.
class Planner {
 public:
  Planner(const Op& op, Choices& choices);

  Choices& choices() { return choices_; }

  CallPlan draw_call();
  ArgumentPlan draw_argument(const Parameter& parameter);
  TensorPlan draw_tensor();
  DType draw_dtype();
  int64_t draw_size();
  int64_t draw_int();

  /// Puts something extreme into a call that fits, and leaves the rest alone.
  void spoil(CallPlan& plan);

 private:
  /// Some calls are all tame, so that one odd argument does not keep every call from its kernel.
  bool is_wild() { return wildness_ != 0 && choices_.one_in(wildness_); }
  double draw_float();
  std::vector<int64_t> draw_ints(const Parameter& parameter);
  Value draw_value(const Parameter& parameter);
  void replace_size(CallPlan& plan, int64_t replacement);

  const Op& op_;
  Choices& choices_;
  size_t wildness_;
  std::vector<int64_t> few_sizes_;
  std::vector<int64_t> shape_;
  DType dtype_ = DType::Float32;
  bool has_names_ = false;
  bool has_gradients_;
};

}  // namespace opsmith::fuzz
