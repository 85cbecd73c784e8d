#include <opsmith/autocast/autocast.h>
#include <opsmith/autocast/region.h>
#include <opsmith/dispatch/registry.h>

#include <algorithm>

namespace opsmith {
namespace {

using detail::Region;
using detail::RegionStack;

bool is_read_tensor(const Parameter& parameter) {
  return parameter.type == BaseType::Tensor && !parameter.mutated;
}

bool is_dtype(const Parameter& parameter) {
  return parameter.type == BaseType::DType && std::string_view(parameter.name) == "dtype";
}

bool have_one_type(const Parameter& a, const Parameter& b) {
  return a.type == b.type && a.is_list == b.is_list;
}

/// True also for an op of a library that is not registered, whose overloads are not known.
bool may_have_dtype_overload(const Op& op) {
  const auto overloads = detail::search_overloads(detail::concat(op.library, "::", op.name));
  return overloads.empty() || std::ranges::any_of(overloads, [&](const Op* other) {
           return !other->arguments.empty() && is_dtype(other->arguments.back()) &&
                  std::ranges::equal(other->arguments.drop_last(1), op.arguments, have_one_type);
         });
}

/// Why `op` cannot have the policy, or null if it can.
const char* find_obstacle(const Op& op, Policy policy) {
  if (policy == Policy::None || policy == Policy::Banned || policy == op.autocast) return nullptr;
  if (std::ranges::none_of(op.arguments, is_read_tensor)) return "it reads no tensor";
  const auto is_optional_dtype = [](const Parameter& p) { return is_dtype(p) && p.optional; };
  if (policy == Policy::SetDtype && std::ranges::none_of(op.arguments, is_optional_dtype)) {
    return "it has no optional dtype argument";
  }
  if (policy == Policy::AppendDtype && !may_have_dtype_overload(op)) {
    return "it has no overload with the same arguments and then a dtype";
  }
  return nullptr;
}

void override_policy(Region& region, std::string_view name, List<const Op*> overloads,
                     Policy policy) {
  if (region.has_ended()) throw Error("set_policy: the region has ended");
  const RegionStack* stack = RegionStack::current();
  if (stack == nullptr || !stack->contains(region)) {
    throw Error("set_policy: the region belongs to another thread");
  }
  bool applied = false;
  for (const Op* op : overloads) {
    if (find_obstacle(*op, policy) != nullptr) continue;
    region.set_override(*op, policy);
    applied = true;
  }
  if (!applied) {
    throw ValueError("set_policy: ", name, " cannot have the policy ", policy, ": ",
                     find_obstacle(*overloads[0], policy));
  }
}

}  // namespace

Autocast::Autocast(DType low, bool enabled) {
  if (!is_reduced_float(low)) {
    throw ValueError("autocast: the low type must be float16 or bfloat16, but is ", low);
  }
  region_ = std::make_shared<Region>(low, enabled);
  RegionStack::open(region_);
}

void Autocast::end() noexcept {
  region_->mark_ended();
  // If this is not the region's thread, that one drops it at its next call.
  if (RegionStack* stack = RegionStack::current()) stack->drop_ended();
}

void Autocast::set_policy(const Op& op, Policy policy) {
  override_policy(*region_, qualified_name(op), {&op}, policy);
}

void Autocast::set_policy(std::string_view name, Policy policy) {
  override_policy(*region_, name, find_overloads(name), policy);
}

CastReport Autocast::report() const { return region_->report(); }

bool is_autocast_enabled() { return autocast_dtype().has_value(); }

std::optional<DType> autocast_dtype() {
  RegionStack* stack = RegionStack::current();
  const Region* region = stack != nullptr ? stack->active() : nullptr;
  return region != nullptr ? std::optional(region->low()) : std::nullopt;
}

Policy autocast_policy(const Op& op) {
  RegionStack* stack = RegionStack::current();
  if (stack == nullptr) return op.autocast;
  stack->drop_ended();
  return stack->policy_of(op);
}

}  // namespace opsmith
