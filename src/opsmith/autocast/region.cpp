#include <opsmith/autocast/region.h>
#include <opsmith/dispatch/call.h>

#include <algorithm>

namespace opsmith::detail {
namespace {

// Only a pointer, since a library that is opened at run time gets little static thread storage.
[[gnu::tls_model("initial-exec")]] constinit thread_local RegionStack* this_thread_stack = nullptr;

bool are_alike(const CastRecord& a, const CastRecord& b) {
  return a.op == b.op && a.argument == b.argument && a.from == b.from && a.to == b.to &&
         a.how == b.how;
}

}  // namespace

std::optional<Policy> Region::find_override(const Op& op) const {
  if (overrides_.empty()) return std::nullopt;
  const auto found = overrides_.find(&op);
  return found != overrides_.end() ? std::optional(found->second) : std::nullopt;
}

void Region::record(const CastRecord& cast) {
  const std::lock_guard lock(report_mutex_);
  std::vector<CastRecord>& casts = report_.casts;
  // Programs repeat themselves, so the search starts after the last record that was hit.
  for (size_t tried = 0; tried < casts.size(); ++tried) {
    if (next_record_ == casts.size()) next_record_ = 0;
    CastRecord& known = casts[next_record_++];
    if (!are_alike(known, cast)) continue;
    known.count += cast.count;
    // Tensors on meta can be large enough to overflow the total.
    if (__builtin_add_overflow(known.bytes, cast.bytes, &known.bytes)) known.bytes = INT64_MAX;
    return;
  }
  casts.push_back(cast);
}

CastReport Region::report() const {
  const std::lock_guard lock(report_mutex_);
  return report_;
}

RegionStack::RegionStack() { this_thread_stack = this; }

RegionStack::~RegionStack() {
  this_thread_stack = nullptr;
  active_layers &= ~kAutocastLayer;
}

RegionStack* RegionStack::current() { return this_thread_stack; }

void RegionStack::open(std::shared_ptr<Region> region) {
  if (this_thread_stack == nullptr) keep(std::make_unique<RegionStack>());
  this_thread_stack->drop_ended();
  this_thread_stack->regions_.push_back(std::move(region));
  this_thread_stack->update_layer();
}

const Region* RegionStack::active() {
  if (std::ranges::any_of(regions_, &Region::has_ended)) drop_ended();
  if (regions_.empty()) return nullptr;
  const Region& innermost = *regions_.back();
  return innermost.is_enabled() && innermost.suspensions_ == 0 ? &innermost : nullptr;
}

void RegionStack::drop_ended() noexcept {
  // A suspended region stays until its op returns, so that the op's parts never see an outer one.
  std::erase_if(regions_, [](const auto& region) {
    return region->has_ended() && region->suspensions_ == 0;
  });
  update_layer();
  if (regions_.empty()) cache_.clear();
}

bool RegionStack::contains(const Region& region) const {
  return std::ranges::any_of(regions_, [&](const auto& open) { return open.get() == &region; });
}

Policy RegionStack::policy_of(const Op& op) const {
  for (auto region = regions_.rbegin(); region != regions_.rend(); ++region) {
    if (const std::optional<Policy> policy = (*region)->find_override(op)) return *policy;
  }
  return op.autocast;
}

void RegionStack::record(const CastRecord& cast) {
  for (const auto& region : regions_) {
    if (!region->has_ended()) region->record(cast);
  }
}

/// The layer stays on under a disabled region. Another thread may end that region, and only a call
/// that comes through the layer can notice.
void RegionStack::update_layer() const {
  active_layers &= ~kAutocastLayer;
  for (auto region = regions_.rbegin(); region != regions_.rend(); ++region) {
    if ((*region)->suspensions_ != 0) return;
    if ((*region)->is_enabled()) active_layers |= kAutocastLayer;
  }
}

RegionStack::Suspension::Suspension(RegionStack& stack)
    : stack_(stack), region_(*stack.regions_.back()) {
  ++region_.suspensions_;
  active_layers &= ~kAutocastLayer;
}

RegionStack::Suspension::~Suspension() {
  --region_.suspensions_;
  if (region_.has_ended()) {
    stack_.drop_ended();
  } else {
    stack_.update_layer();
  }
}

}  // namespace opsmith::detail
