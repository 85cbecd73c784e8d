// Autocast regions, in which each op casts its arguments as its policy says. See docs/autocast.md.
#pragma once

#include <opsmith/autocast/report.h>

#include <memory>

namespace opsmith {

namespace detail {
class Region;
}

/// A region of the thread that makes it, until the end of the scope. Regions nest, and the
/// innermost one decides.
class OPSMITH_API Autocast {
 public:
  /// `low` is float16 or bfloat16. A region that is not `enabled` turns autocast off.
  explicit Autocast(DType low, bool enabled = true);
  ~Autocast() { end(); }
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;

  /// Ends the region early, and keeps its report. Any thread may do so, at any time and more than
  /// once; regions inside this one stay open.
  void end() noexcept;

  /// Gives `op` another policy, here and in inner regions. Throws if the op cannot have it, if the
  /// region has ended, or on another thread.
  void set_policy(const Op& op, Policy policy);

  /// The same for each overload of `name` that can have the policy; see find_overloads. Throws if
  /// none can.
  void set_policy(std::string_view name, Policy policy);

  /// The casts made so far, here and in inner regions. Any thread may ask, also after the end.
  CastReport report() const;

 private:
  std::shared_ptr<detail::Region> region_;
};

/// Whether this thread's next call would follow its policy.
OPSMITH_API bool is_autocast_enabled();

/// The low type of this thread's innermost region, or none where autocast is off.
OPSMITH_API std::optional<DType> autocast_dtype();

/// The policy of `op` in this thread: the innermost override, or else its own.
OPSMITH_API Policy autocast_policy(const Op& op);

}  // namespace opsmith
