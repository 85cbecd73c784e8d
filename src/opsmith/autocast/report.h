// The casts that an autocast region made.
#pragma once

#include <opsmith/dispatch/op.h>

namespace opsmith {

enum class CastMethod : uint8_t {
  Copied,  // into a new tensor
  Cached,  // an earlier copy of a weight was used again
  Folded,  // the kernel converted as it loaded, so no tensor was made
};

/// "copied", "cached" or "folded".
OPSMITH_API std::string to_string(CastMethod method);

/// All the casts of one argument of one op that were alike.
struct CastRecord {
  const Op* op;
  const char* argument;
  DType from;
  DType to;
  CastMethod how;
  int64_t count;
  /// The total size of the tensors as `to`. Only those that were copied took that memory.
  int64_t bytes;
};

struct CastReport {
  /// In the order in which each first happened.
  std::vector<CastRecord> casts;

  /// The number of casts that were made in this way.
  OPSMITH_API int64_t count(CastMethod how) const;
};

/// A table with a line for each record.
OPSMITH_API std::string to_string(const CastReport& report);
OPSMITH_API std::ostream& operator<<(std::ostream& stream, const CastReport& report);

}  // namespace opsmith
