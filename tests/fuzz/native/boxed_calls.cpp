// Calls any built-in op with boxed arguments, on meta and then on cpu, and holds it to this:
//
// - Only an opsmith::Error comes out, also from a backward.
// - A call changes no tensor but those that it is meant to write, and a refused call none at all.
// - Meta accepts what the cpu does, unless it needs the elements, and gives the same shapes.
// - A call whose tensors and results are small takes little time. If it asks for much memory it
//   gets a MemoryError, and a remark. That is mostly waste, but an LSTM of no width has real steps.
#include <opsmith/autocast/autocast.h>
#include <opsmith/core/random.h>
#include <opsmith/dispatch/call_by_name.h>
#include <opsmith/dispatch/registry.h>

#include "mend.h"
#include "report.h"

namespace opsmith::fuzz {
namespace {

/// A call with a larger tensor or result runs on meta alone.
constexpr int64_t kMostElements = 1 << 14;

/// Of a list of results, which may be millions of views.
constexpr size_t kMostCompared = 256;

/// What is known of a result once its memory is gone.
struct Outline {
  std::vector<int64_t> sizes;
  DType dtype;
  std::vector<Dimname> names;

  bool operator==(const Outline&) const = default;
};

std::string to_string(const Outline& outline) {
  return detail::concat(outline.dtype, IntList(outline.sizes), DimnameList(outline.names));
}

struct Outcome {
  std::optional<std::string> error;
  std::vector<Outline> results;

  /// Such an op is refused on meta, in words that say so.
  bool needs_elements() const { return error && error->find("meta") != std::string::npos; }
};

bool is_small(IntList sizes) {
  if (std::ranges::count(sizes, 0) != 0) return true;
  double count = 1;
  for (const int64_t size : sizes) {
    count *= static_cast<double>(size);
  }
  return count <= kMostElements;
}

bool is_affordable(const CallPlan& plan, const Outcome& on_meta) {
  const auto all_small = [](const auto& tensors) {
    return std::ranges::all_of(tensors, [](const auto& tensor) { return is_small(tensor.sizes); });
  };
  return all_small(on_meta.results) && all_small(plan.out) &&
         std::ranges::all_of(plan.arguments, all_small, &ArgumentPlan::tensors);
}

/// An op that cuts a tensor into a list of views does its work on meta too. The library makes up to
/// 2^24, which is gigabytes under a sanitizer, so this cap stands in for that of an allocator.
void cap_views(const CallPlan& plan) {
  if (plan.op->results.empty() || !plan.op->results[0].is_list) return;
  for (const ArgumentPlan& divisor : plan.arguments) {
    if (divisor.value.kind() != Value::Kind::Int || divisor.value.as<int64_t>() < 1) continue;
    for (const TensorPlan& tensor : plan.arguments[0].tensors) {
      for (const int64_t size : tensor.sizes) {
        const int64_t count = size / divisor.value.as<int64_t>();
        if (count > kMostElements && count <= 1 << 24) throw MemoryError("too many views");
      }
    }
  }
}

/// One run of a plan on one device.
class Trial {
 public:
  Trial(const CallPlan& plan, Device device, bool is_known_small = false)
      : plan_(plan), maker_(device), is_known_small_(is_known_small) {}

  Outcome run() {
    const CaseInHand in_hand([&] { return detail::concat(plan_, " on ", maker_.device()); });
    Outcome outcome;
    try {
      const std::vector<Value> results = call_op();
      trace("succeeded");
      for (const Value& result : results) {
        const TensorList tensors = result.tensors();
        for (const Tensor& tensor : tensors.last(std::min(tensors.size(), kMostCompared))) {
          outcome.results.push_back({{tensor.sizes().begin(), tensor.sizes().end()},
                                     tensor.dtype(),
                                     {tensor.names().begin(), tensor.names().end()}});
        }
      }
      run_backward(results);
    } catch (const Error& error) {
      note_error(error);
      outcome.error = error.what();
    } catch (const std::exception& error) {
      abort_with(detail::concat("this is no opsmith::Error: ", error.what()));
    }
    require(maker_.is_intact(outcome.error ? TensorList() : written_),
            "a tensor was changed: ", outcome.error.value_or("the call succeeded"));
    return outcome;
  }

 private:
  std::vector<Tensor> make_all(const std::vector<TensorPlan>& plans, bool is_written) {
    std::vector<Tensor> tensors;
    for (const TensorPlan& plan : plans) {
      const Tensor& tensor = tensors.emplace_back(maker_.make(plan));
      if (is_written) written_.push_back(tensor);
      if (tensor.requires_grad()) leaves_.push_back(tensor);
    }
    return tensors;
  }

  std::vector<Value> call_op() {
    cap_views(plan_);
    const Op& op = *plan_.op;
    std::vector<Value> arguments;
    for (const ArgumentPlan& argument : plan_.arguments) {
      const Parameter& parameter = op.arguments[arguments.size()];
      const bool is_written = parameter.mutated || (plan_.is_in_place && arguments.empty());
      const std::vector<Tensor> tensors = make_all(argument.tensors, is_written);
      if (parameter.type == BaseType::Device && maker_.device().is_meta()) {
        arguments.emplace_back(kMeta);
      } else if (argument.is_tensor_list) {
        arguments.emplace_back(tensors);
      } else {
        arguments.push_back(tensors.empty() ? argument.value : Value(tensors[0]));
      }
    }
    const std::vector<Tensor> out = make_all(plan_.out, true);
    std::optional<Autocast> region;
    if (plan_.autocast) region.emplace(*plan_.autocast);
    return plan_.name.empty() ? call(op, arguments, out) : call(plan_.name, arguments, out);
  }

  void run_backward(const std::vector<Value>& results) try {
    for (const Value& result : results) {
      if (result.tensors().empty() || !result.tensors().back().requires_grad()) continue;
      const Tensor& tensor = result.tensors().back();
      const auto seed = static_cast<uint64_t>(tensor.numel());
      const TensorPlan gradient{.sizes = {tensor.sizes().begin(), tensor.sizes().end()},
                                .dtype = tensor.dtype(),
                                .layout = static_cast<Layout>(Choices::scramble(seed) % 7),
                                .seed = seed,
                                .is_always_meta = tensor.device().is_meta()};
      tensor.backward(maker_.make(gradient), /*retain_graph=*/true);
    }
    for (const Tensor& leaf : leaves_) {
      const Tensor grad = leaf.grad();
      require(!grad.defined() || (grad.sizes() == leaf.sizes() && grad.dtype() == leaf.dtype()),
              describe(leaf), " got the gradient ", describe(grad));
    }
  } catch (const Error& error) {
    note_error(error);
  }

  void note_error(const Error& error) const {
    trace(error.what());
    const bool ran_out = dynamic_cast<const MemoryError*>(&error) != nullptr;
    if (ran_out && is_known_small_) remark(detail::concat("a small call ran out: ", error.what()));
  }

  const CallPlan& plan_;
  TensorMaker maker_;  // before the tensors, which lie in its memory
  bool is_known_small_;
  std::vector<Tensor> written_;
  std::vector<Tensor> leaves_;
};

/// None if the call is too large.
std::optional<Outcome> run_on_cpu(const CallPlan& plan, const Outcome& on_meta) {
  if (!is_affordable(plan, on_meta)) return std::nullopt;
  Outcome on_cpu = Trial(plan, kCpu, /*is_known_small=*/!on_meta.error).run();
  if (on_cpu.error || on_meta.needs_elements()) return on_cpu;
  const CaseInHand in_hand([&] { return to_string(plan); });
  require(!on_meta.error, "only meta refuses: ", on_meta.error.value_or(""));
  require(on_cpu.results == on_meta.results, "cpu gives ", detail::join(on_cpu.results),
          " and meta ", detail::join(on_meta.results));
  return on_cpu;
}

Outcome mend_until_it_fits(CallPlan& plan, Planner& planner, int tries) {
  while (true) {
    Outcome outcome = Trial(plan, kMeta).run();
    if (!outcome.error || outcome.needs_elements() || tries-- == 0) return outcome;
    mend(plan, *outcome.error, planner);
  }
}

/// Turns a plain call into its in-place or `out` form, which the op may not even have.
void derive_form(CallPlan& plan, const std::vector<Outline>& results, Planner& planner) {
  const Op& op = *plan.op;
  Choices& choices = planner.choices();
  if (choices.one_in(op.has_in_place ? 2 : 16)) {
    plan.is_in_place = true;
    plan.name = detail::concat(op.name, "_.", op.overload);
    return;
  }
  for (size_t index = 0; index < op.results.size(); ++index) {
    TensorPlan& out = plan.out.emplace_back(planner.draw_tensor());
    out.is_alias = choices.one_in(3);
    out.requires_grad &= choices.one_in(8);
    if (index >= results.size()) continue;
    if (!choices.one_in(16)) out.sizes = results[index].sizes;
    if (!choices.one_in(4)) out.dtype = results[index].dtype;
  }
}

/// The op with the highest score for `key`, so that an input keeps its op when others are added.
const Op& choose_op(uint64_t key) {
  static const auto kOps = [] {
    std::vector<std::pair<uint64_t, const Op*>> ops;
    for (const Op* op : libraries()[0]->ops) {
      uint64_t hash = 0;
      for (const char letter : qualified_name(*op)) {
        hash = Choices::scramble(hash + letter);
      }
      ops.emplace_back(hash, op);
    }
    return ops;
  }();
  const auto score = [&](const auto& entry) { return Choices::scramble(entry.first ^ key); };
  return *std::ranges::max_element(kOps, {}, score)->second;
}

void try_each_form(CallPlan plan, const Outcome& on_meta, Planner& planner) {
  const std::optional<Outcome> on_cpu = run_on_cpu(plan, on_meta);
  const bool succeeded = on_cpu && !on_cpu->error;
  tally(qualified_name(*plan.op), succeeded);
  if (!on_cpu || !planner.choices().one_in(plan.op->has_out ? 2 : 16)) return;
  derive_form(plan, (succeeded ? *on_cpu : on_meta).results, planner);
  run_on_cpu(plan, Trial(plan, kMeta).run());
}

void try_an_op(Choices& choices) {
  manual_seed(0);
  Planner planner(choose_op(choices.bits()), choices);
  CallPlan plan = planner.draw_call();
  const Outcome on_meta = mend_until_it_fits(plan, planner, 40);
  try_each_form(plan, on_meta, planner);
  // Finding a call that fits takes most of the time, so each is spoiled in several ways.
  for (int round = 0; round < (on_meta.error ? 1 : 4); ++round) {
    CallPlan spoiled = plan;
    planner.spoil(spoiled);
    const Outcome outcome = mend_until_it_fits(spoiled, planner, choices.among({0, 0, 3}));
    try_each_form(spoiled, outcome, planner);
  }
}

}  // namespace
}  // namespace opsmith::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  opsmith::fuzz::Choices choices(opsmith::List<uint8_t>(data, size));
  opsmith::fuzz::try_an_op(choices);
  return 0;
}
