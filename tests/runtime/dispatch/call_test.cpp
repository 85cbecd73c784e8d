#include <map>
#include <thread>

#include "checks.h"

namespace opsmith {
namespace {

Numbers values(const std::vector<Value>& results) {
  return opsmith::values(results.at(0).as<Tensor>());
}
using opsmith::values;

TEST(CallByName, PicksTheFirstOverloadThatFitsAndFillsInDefaults) {
  const Tensor x = counting({2});
  EXPECT_EQ(values(call("add", {x, x})), (Numbers{2, 4}));
  EXPECT_EQ(values(call("add", {x, 10, 2})), (Numbers{21, 22}));
  EXPECT_EQ(values(call("sub.Scalar_Tensor", {10, x})), (Numbers{9, 8}));
  EXPECT_EQ(values(call(find_op("sum.dim_IntList"), {counting({2, 2}), 1})), (Numbers{3, 7}));
}

TEST(CallByName, HasTheOutAndInPlaceForms) {
  const Tensor x = counting({2});
  const Tensor out = zeros({2});
  call("neg", {x}, {out});
  call("mul_", {x, 3});
  EXPECT_EQ(values(out), (Numbers{-1, -2}));
  EXPECT_EQ(values(x), (Numbers{3, 6}));
  call("copy_", {x, out});
  EXPECT_EQ(values(x), (Numbers{-1, -2}));
}

TEST(CallByName, SaysWhyArgumentsDoNotFit) {
  const Tensor x = counting({2});
  EXPECT_ERROR(ValueError, call("plus", {x}), "no op is named \"plus\"");
  EXPECT_ERROR(TypeError, call(find_op("mm"), {x}), "mm: mat2 is missing");
  EXPECT_ERROR(TypeError, call("exp", {"two"}),
               "exp: the arguments (\"two\") fit no overload:\n"
               "  exp(Tensor self) -> Tensor: self must be Tensor, but is \"two\"");
  EXPECT_ERROR(ValueError, find_op("softmax"),
               "\"softmax\" has several overloads; name one of softmax.int, softmax.Dimname");
}

TEST(Call, RefusesAnUndefinedTensorUnlessItIsOptional) {
  const Tensor x = counting({1, 1});
  EXPECT_ERROR(ValueError, add(x, Tensor()), "add: other must be a tensor, but is undefined");
  EXPECT_ERROR(ValueError, cat({x, Tensor()}), "cat: tensors must be a tensor, but is undefined");
  EXPECT_ERROR(ValueError, exp_out(Tensor(), x), "exp: out must be a tensor, but is undefined");
  EXPECT_EQ(values(linear(x, x, Tensor())), Numbers{1});
}

TEST(Value, OwnsWhatItHoldsAndChecksItsKind) {
  Value copy;
  {
    const Value list(std::vector<Tensor>{counting({2}), counting({3})});
    copy = list;
  }
  EXPECT_EQ(values(copy.as<TensorList>()[1]), (Numbers{1, 2, 3}));
  EXPECT_ERROR(TypeError, copy.as<int64_t>(),
               "expected a value of type int, but got [float32[2], float32[3]]");
}

TEST(Registry, RefusesAnotherAbiOrATakenNamespace) {
  const size_t before = libraries().size();
  EXPECT_ERROR(Error, detail::register_library({.abi_version = 0, .name = "old"}),
               "the library was built for ABI version 0, but this opsmith has version " +
                   std::to_string(kAbiVersion) + "; rebuild it");
  EXPECT_ERROR(Error, detail::register_library({.name = "opsmith"}),
               "another library with the namespace \"opsmith\" is already loaded");
  EXPECT_EQ(libraries().size(), before);
}

/// Writes a line for each event, indented by its depth.
struct Log : Observer {
  void before(const ObservedCall& call) override { write(call, qualified_name(call.op)); }
  void after(const ObservedCall& call) override { write(call, to_string(call.results[0])); }
  void failed(const ObservedCall& call) noexcept override { write(call, "failed"); }

  void write(const ObservedCall& call, const std::string& text) {
    lines.push_back(std::string(call.depth, ' ') + text);
  }

  std::vector<std::string> lines;
};

using Lines = std::vector<std::string>;

template <class Action>
Lines log_of(const Action& action) {
  Log log;
  const ObserverScope scope(log);
  action();
  return log.lines;
}

TEST(Observers, SeeThePartsOfACallOneLevelDeeper) {
  EXPECT_EQ(log_of([] { zeros({2}); }), (Lines{"zeros", " full", " float32[2]", "float32[2]"}));
}

TEST(Observers, SeeAFailureAndCarryOn) {
  const Tensor x = counting({2});
  const auto program = [&] {
    EXPECT_THROW(mm(x, x), Error);
    neg(x);
  };
  EXPECT_EQ(log_of(program), (Lines{"mm", "failed", "neg", "float32[2]"}));
}

TEST(Observers, NestAndKeepToTheirThread) {
  const Tensor x = counting({2});
  const auto program = [&] {
    EXPECT_EQ(log_of([&] { neg(x); }), (Lines{"neg", "float32[2]"}));
    std::thread([&] { sin(x); }).join();
    exp(x);
  };
  EXPECT_EQ(log_of(program), (Lines{"neg", "float32[2]", "exp", "float32[2]"}));
}

TEST(Observers, DoNotSeeTheirOwnCalls) {
  struct Busy : Log {
    void after(const ObservedCall& call) override { sum(call.results[0].as<Tensor>()); }
  } log;
  const Tensor x = counting({2});
  const ObserverScope scope(log);
  neg(x);
  EXPECT_EQ(log.lines, Lines{"neg"});
}

/// Records a program's own calls, to run them again on another input.
class Recorder : public Observer {
 public:
  void after(const ObservedCall& call) override {
    if (call.depth > 0) return;
    steps_.push_back({&call.op,
                      {call.arguments.begin(), call.arguments.end()},
                      {call.out.begin(), call.out.end()},
                      call.results[0].as<Tensor>()});
  }

  Tensor replay(const Tensor& recorded_input, const Tensor& input) const {
    std::map<const detail::TensorImpl*, Tensor> twins = {{&recorded_input.impl(), input}};
    const auto twin = [&](const Tensor& t) {
      return twins.try_emplace(&t.impl(), t).first->second;
    };
    for (Step step : steps_) {
      for (Value& argument : step.arguments) {
        if (argument.kind() == Value::Kind::Tensor) argument = twin(argument.as<Tensor>());
      }
      for (Tensor& out : step.out) {
        out = twin(out);
      }
      twins[&step.result.impl()] = call(*step.op, step.arguments, step.out)[0].as<Tensor>();
    }
    return twin(steps_.back().result);
  }

 private:
  struct Step {
    const Op* op;
    std::vector<Value> arguments;
    std::vector<Tensor> out;
    Tensor result;
  };

  std::vector<Step> steps_;
};

TEST(Observers, CanRecordAProgramAndReplayIt) {
  const Tensor weight = counting({2, 3});
  const auto program = [&](const Tensor& x) { return norm(add_(linear(x, weight), 1), 1, {0}); };
  const Tensor input = counting({1, 3});
  Recorder recorder;
  {
    const ObserverScope scope(recorder);
    program(input);
  }
  const Tensor other = counting({4, 3});
  EXPECT_EQ(values(recorder.replay(input, other)), values(program(other)));
}

#define EXPECT_OVERLOAD(expression, name) EXPECT_EQ(log_of([&] { return expression; }).at(0), name)

TEST(Spelling, PicksTheOverloadThatPyTorchWould) {
  const Tensor x = counting({2, 2}).rename({"N", "C"});
  const std::vector<int64_t> dims = {0, 1};
  EXPECT_OVERLOAD(sum(x), "sum");
  EXPECT_OVERLOAD(sum(x, DType::Float64), "sum");
  EXPECT_OVERLOAD(sum(x, 0), "sum.dim_IntList");
  EXPECT_OVERLOAD(sum(x, {0}), "sum.dim_IntList");
  EXPECT_OVERLOAD(sum(x, {0, 1}), "sum.dim_IntList");
  EXPECT_OVERLOAD(sum(x, dims, true), "sum.dim_IntList");
  EXPECT_OVERLOAD(sum(x, "N"), "sum.dim_DimnameList");
  EXPECT_OVERLOAD(sum(x, {"N", "C"}), "sum.dim_DimnameList");
  EXPECT_OVERLOAD(softmax(x, 0), "softmax.int");
  EXPECT_OVERLOAD(softmax(x, "C"), "softmax.Dimname");
  EXPECT_OVERLOAD(cat({x, x}, 0), "cat");
  EXPECT_OVERLOAD(norm(x, 2), "norm.Scalar");
  EXPECT_OVERLOAD(norm(x, 2, 0), "norm.ScalarOpt_dim");
  EXPECT_OVERLOAD(norm(x, 2, {0}), "norm.ScalarOpt_dim");
  EXPECT_OVERLOAD(norm(x, 2, DType::Float64), "norm.ScalarOpt_dtype");
  EXPECT_OVERLOAD(div(x, x, "floor"), "div.Tensor_mode");
  EXPECT_OVERLOAD(to(x, "meta"), "to.device");
  EXPECT_OVERLOAD(x + x, "add.Tensor");
  EXPECT_OVERLOAD(x * 0, "mul.Scalar");
  EXPECT_OVERLOAD(1 - x, "sub.Scalar_Tensor");
  EXPECT_OVERLOAD(-x, "neg");
  EXPECT_OVERLOAD(x == x, "eq.Tensor");
  EXPECT_OVERLOAD(0 < x, "gt.Scalar");
  EXPECT_OVERLOAD(var(x, 1), "var.dim");
  EXPECT_OVERLOAD(var(x, false), "var");
  EXPECT_OVERLOAD(var(x, {0, 1}, true), "var.dim");
  EXPECT_OVERLOAD(var(x, 1, false, true), "var.dim");
  EXPECT_OVERLOAD(var(x, 1, 2), "var.correction");
  EXPECT_OVERLOAD(max(x, 0), "max.dim");

  const Tensor line = counting({1, 1, 3});
  EXPECT_OVERLOAD(conv1d(line, line, std::nullopt, 1, 0), "conv1d");
  EXPECT_OVERLOAD(conv1d(line, line, std::nullopt, 1, "same"), "conv1d.padding");
}

TEST(Spelling, BindsOnlyABoolToABool) {
  EXPECT_TRUE((std::is_convertible_v<bool, Bool>));
  EXPECT_FALSE((std::is_convertible_v<int, Bool>));
  EXPECT_FALSE((std::is_convertible_v<const char*, Bool>));
}

}  // namespace
}  // namespace opsmith
