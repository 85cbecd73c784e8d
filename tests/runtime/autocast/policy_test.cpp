#include <opsmith/autocast/wrapper.h>

#include "checks.h"

namespace opsmith {
namespace {

Tensor ones(DType dtype) { return full({2, 2}, 1, dtype); }

/// An op that can have any policy, which no built-in one can, and that returns the dtypes it gets:
/// `probe(FIRST first, Tensor second, Tensor(a!) written, ScalarType? dtype)`. Its overload for
/// append_dtype ends in one more dtype.
class Probe {
 public:
  Probe(Parameter first, Policy policy) {
    parameters_[0] = first;
    op_.autocast = policy;
  }

  std::string operator()(const Value& first, DType second, const Value& dtype = {}) const {
    const auto results = call(op_, {first, ones(second), ones(DType::Float16), dtype});
    return std::string(results[0].as<std::string_view>());
  }

 private:
  static void report_dtypes(const detail::Call& call) {
    std::vector<std::string> seen;
    for (const Value& argument : List<Value>(call.arguments, call.op->arguments.size())) {
      for (const Tensor& tensor : argument.tensors()) {
        seen.emplace_back(dtype_name(tensor.dtype()));
      }
      if (argument.tensors().empty()) seen.push_back(to_string(argument));
    }
    call.results[0] = detail::join(seen, " ");
  }

  static void wrap(detail::Call& call) {
    Op overload = *call.op;
    overload.arguments = {call.op->arguments.data(), 5};
    detail::run_autocast(call,
                         {.tensors = {0, 1}, .dtype_argument = 3, .dtype_overload = &overload});
  }

  static constexpr Parameter kResults[] = {{.type = BaseType::String}};

  Parameter parameters_[5] = {{},
                              {.name = "second"},
                              {.name = "written", .aliased = true, .mutated = true},
                              {.name = "dtype", .type = BaseType::DType, .optional = true},
                              {.name = "appended", .type = BaseType::DType}};
  Op op_{.name = "probe",
         .arguments = {parameters_, 4},
         .results = kResults,
         .instead = "safe_probe",
         .boxed_adapter = report_dtypes,
         .autocast_wrapper = wrap};
};

constexpr Parameter kPlain{.name = "plain"};
constexpr Parameter kOptional{.name = "optional", .optional = true};
constexpr Parameter kList{.name = "list", .is_list = true};

/// Each test runs with the probe's first argument plain, optional and a list.
class EachArgumentKind : public testing::TestWithParam<Parameter> {
 protected:
  static std::string run(Policy policy, DType first, DType second, const Value& dtype = {}) {
    const Tensor tensor = ones(first);
    const Value argument = GetParam().is_list ? Value(TensorList(&tensor, 1)) : Value(tensor);
    return Probe(GetParam(), policy)(argument, second, dtype);
  }

 private:
  Autocast region_{DType::BFloat16};
};

INSTANTIATE_TEST_SUITE_P(Policy, EachArgumentKind, testing::Values(kPlain, kOptional, kList),
                         [](const auto& info) { return info.param.name; });

TEST_P(EachArgumentKind, Fp16CastsToTheLowType) {
  EXPECT_EQ(run(Policy::Fp16, DType::Float32, DType::Float16), "bfloat16 bfloat16 float16 None");
  EXPECT_EQ(run(Policy::Fp16, DType::Float64, DType::Int32), "float64 int32 float16 None");
}

TEST_P(EachArgumentKind, Fp32CastsToFloat32) {
  EXPECT_EQ(run(Policy::Fp32, DType::Float16, DType::BFloat16), "float32 float32 float16 None");
  EXPECT_EQ(run(Policy::Fp32, DType::Float64, DType::Bool), "float64 bool float16 None");
}

TEST_P(EachArgumentKind, PromoteCastsToTheWidestEligibleType) {
  EXPECT_EQ(run(Policy::Promote, DType::Float16, DType::Float32), "float32 float32 float16 None");
  EXPECT_EQ(run(Policy::Promote, DType::Float16, DType::BFloat16), "float32 float32 float16 None");
  EXPECT_EQ(run(Policy::Promote, DType::Float16, DType::Float16), "float16 float16 float16 None");
  EXPECT_EQ(run(Policy::Promote, DType::Float64, DType::Float16), "float64 float16 float16 None");
}

TEST_P(EachArgumentKind, SetDtypeFillsInAMissingDType) {
  EXPECT_EQ(run(Policy::SetDtype, DType::Float16, DType::Int8), "float16 int8 float16 float32");
  EXPECT_EQ(run(Policy::SetDtype, DType::Int8, DType::Float16), "int8 float16 float16 None");
  EXPECT_EQ(run(Policy::SetDtype, DType::Float16, DType::Int8, DType::Float64),
            "float16 int8 float16 float64");
}

TEST_P(EachArgumentKind, AppendDtypeCallsTheOtherOverload) {
  EXPECT_EQ(run(Policy::AppendDtype, DType::Float16, DType::Int8),
            "float16 int8 float16 None float32");
  EXPECT_EQ(run(Policy::AppendDtype, DType::Float64, DType::Float16),
            "float64 float16 float16 None");
}

TEST_P(EachArgumentKind, NoneCastsNothing) {
  EXPECT_EQ(run(Policy::None, DType::Float32, DType::Float16), "float32 float16 float16 None");
}

TEST_P(EachArgumentKind, BannedNamesTheSafeOp) {
  EXPECT_ERROR(Error, run(Policy::Banned, DType::Float32, DType::Float32),
               "probe: this op is banned under autocast; use safe_probe instead, or call it in a "
               "region that is not enabled");
}

TEST(Policy, PassesOverNoneAndAnEmptyList) {
  const Autocast region{DType::Float16};
  EXPECT_EQ(Probe(kOptional, Policy::Fp16)({}, DType::Float32), "None float16 float16 None");
  EXPECT_EQ(Probe(kOptional, Policy::SetDtype)({}, DType::Float32), "None float32 float16 None");
  EXPECT_EQ(Probe(kList, Policy::AppendDtype)(TensorList(), DType::Float32),
            "[] float32 float16 None");
}

TEST(Policy, CastsEachTensorOfAListByItself) {
  const Autocast region{DType::Float16};
  const std::vector<Tensor> list = {ones(DType::Float32), ones(DType::Int8), ones(DType::BFloat16)};
  EXPECT_EQ(Probe(kList, Policy::Fp16)(list, DType::Bool),
            "float16 int8 float16 bool float16 None");
}

class BuiltInOps : public testing::Test {
 protected:
  const Tensor single = ones(DType::Float32);
  const Tensor half = ones(DType::Float16);
  const Tensor brain = ones(DType::BFloat16);
  Autocast region{DType::BFloat16};
};

TEST_F(BuiltInOps, MultiplyInTheLowType) {
  const Tensor x = full({1, 1}, 4099.0);
  EXPECT_EQ(values(mm(x, full({1, 1}, 1.0))), Numbers{4096});
  EXPECT_EQ(linear(single, half, select(single, 0, 0)).dtype(), DType::BFloat16);
  EXPECT_EQ(describe(mm(single.to(kMeta), single.to(kMeta))), "bfloat16[2, 2] on meta");
}

TEST_F(BuiltInOps, WidenWithoutACopy) {
  EXPECT_EQ(values(pow(vector_of({300}, DType::Float16), 2)), Numbers{90000});
  EXPECT_EQ(layer_norm(brain, {2}, select(half, 0, 0)).dtype(), DType::Float32);
  EXPECT_EQ(binary_cross_entropy_with_logits(half, brain, half).dtype(), DType::Float32);
  EXPECT_EQ(region.report().count(CastMethod::Folded), 6);
  EXPECT_EQ(region.report().count(CastMethod::Copied), 0);
}

TEST_F(BuiltInOps, PromoteOnlyWhereTheirArgumentsDiffer) {
  EXPECT_EQ(cat({half, half}).dtype(), DType::Float16);
  EXPECT_EQ(cat({half, brain}).dtype(), DType::Float32);
  EXPECT_EQ(atan2(half, full({}, 1.0)).dtype(), DType::Float32);
}

TEST_F(BuiltInOps, ReduceInFloat32UnlessTold) {
  const Tensor thousands = full({100}, 1000, DType::Float16);
  EXPECT_EQ(values(sum(thousands)), Numbers{100000});
  EXPECT_EQ(values(norm(thousands, 1)), Numbers{100000});
  EXPECT_EQ(softmax(half, 0).dtype(), DType::Float32);
  EXPECT_EQ(sum(half, DType::Float16).dtype(), DType::Float16);
  EXPECT_EQ(sum(ones(DType::Int8)).dtype(), DType::Int64);
  EXPECT_EQ(norm(ones(DType::Float64), 2).dtype(), DType::Float64);
}

TEST_F(BuiltInOps, AreNotCastForOutOrInPlace) {
  const Tensor x = full({1, 1}, 4099.0);
  const Tensor one = full({1, 1}, 1.0);
  EXPECT_EQ(values(mm_out(zeros({1, 1}), x, one)), Numbers{4099});
  EXPECT_EQ(values(addmm_(zeros({1, 1}), x, one)), Numbers{4099});
  EXPECT_EQ(to_string(region.report()), "no casts");
}

TEST_F(BuiltInOps, AreBannedInEveryForm) {
  const std::string message =
      "binary_cross_entropy: this op is banned under autocast; use "
      "binary_cross_entropy_with_logits instead, or call it in a region that is not enabled";
  EXPECT_ERROR(Error, binary_cross_entropy(single, single), message);
  EXPECT_ERROR(Error, binary_cross_entropy_out(zeros({}), single, single), message);
  const Autocast off{DType::BFloat16, false};
  EXPECT_EQ(values(binary_cross_entropy(single, single)), Numbers{0});
}

TEST_F(BuiltInOps, LetTheirPartsFollowAPolicyOnlyIfTheyHaveNone) {
  const Tensor named = single.rename({"N", "C"});
  region.set_policy("softmax.int", Policy::Fp16);
  EXPECT_EQ(softmax(named, "C").dtype(), DType::Float32);
  region.set_policy("softmax.Dimname", Policy::None);
  EXPECT_EQ(softmax(named, "C").dtype(), DType::BFloat16);

  const int64_t casts = region.report().count(CastMethod::Copied);
  softmax_out(zeros({2, 2}), named, "C");
  EXPECT_EQ(region.report().count(CastMethod::Copied), casts);
}

}  // namespace
}  // namespace opsmith
