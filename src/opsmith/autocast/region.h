// An autocast region's state, and the regions that a thread has open.
#pragma once

#include <opsmith/autocast/cast_cache.h>
#include <opsmith/autocast/report.h>
#include <opsmith/core/forks.h>
#include <opsmith/core/lifetime.h>

#include <atomic>
#include <memory>

namespace opsmith::detail {

/// Shared by an Autocast and its thread, since either may go first. Other threads may end it and
/// read its report; the rest is for its own thread.
class Region {
 public:
  Region(DType low, bool enabled) : low_(low), enabled_(enabled) {}

  DType low() const { return low_; }
  bool is_enabled() const { return enabled_; }

  bool has_ended() const { return ended_.load(std::memory_order_relaxed); }
  void mark_ended() { ended_.store(true, std::memory_order_relaxed); }

  std::optional<Policy> find_override(const Op& op) const;
  void set_override(const Op& op, Policy policy) { overrides_[&op] = policy; }

  void record(const CastRecord& cast);
  CastReport report() const;

 private:
  friend class RegionStack;

  const DType low_;
  const bool enabled_;
  std::atomic<bool> ended_ = false;
  /// The ops in progress for whose parts this region is off.
  int suspensions_ = 0;
  std::unordered_map<const Op*, Policy> overrides_;

  mutable BriefMutex<> report_mutex_;
  CastReport report_;
  size_t next_record_ = 0;
};

/// One thread's regions. It keeps the thread's autocast layer on whenever one of them may apply.
class RegionStack final : public ThreadState {
 public:
  RegionStack();
  ~RegionStack() override;

  /// This thread's, or null if it has never opened a region.
  static RegionStack* current();
  static void open(std::shared_ptr<Region> region);

  /// The region that the next call follows, or null where autocast is off.
  const Region* active();

  /// Forgets the regions that have ended, and with the last of them the cached casts.
  void drop_ended() noexcept;

  bool contains(const Region& region) const;
  Policy policy_of(const Op& op) const;

  /// Adds the cast to the report of every open region.
  void record(const CastRecord& cast);

  CastCache& cache() { return cache_; }

  /// Turns autocast off until the end of the scope, but not in regions that are opened within it.
  class Suspension {
   public:
    explicit Suspension(RegionStack& stack);
    ~Suspension();
    Suspension(const Suspension&) = delete;
    Suspension& operator=(const Suspension&) = delete;

   private:
    RegionStack& stack_;
    Region& region_;
  };

 private:
  void update_layer() const;

  std::vector<std::shared_ptr<Region>> regions_;  // outermost first
  CastCache cache_;
};

}  // namespace opsmith::detail
