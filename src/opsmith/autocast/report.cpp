#include <opsmith/autocast/report.h>
#include <opsmith/core/text_table.h>

#include <ostream>

namespace opsmith {

std::string to_string(CastMethod method) {
  constexpr const char* kNames[] = {"copied", "cached", "folded"};
  return kNames[static_cast<size_t>(method)];
}

int64_t CastReport::count(CastMethod how) const {
  int64_t total = 0;
  for (const CastRecord& cast : casts) {
    if (cast.how == how) total += cast.count;
  }
  return total;
}

std::string to_string(const CastReport& report) {
  if (report.casts.empty()) return "no casts";
  std::vector<detail::TableRow> rows = {{"op", "argument", "from", "to", "how", "count", "bytes"}};
  for (const CastRecord& cast : report.casts) {
    rows.push_back({qualified_name(*cast.op), cast.argument, dtype_name(cast.from),
                    dtype_name(cast.to), to_string(cast.how), std::to_string(cast.count),
                    std::to_string(cast.bytes)});
  }
  return detail::lay_out_table(rows, /*word_columns=*/5);
}

std::ostream& operator<<(std::ostream& stream, const CastReport& report) {
  return stream << to_string(report);
}

}  // namespace opsmith
