#include <opsmith/autocast/report.h>

#include <algorithm>
#include <array>
#include <ostream>

namespace opsmith {
namespace {

constexpr size_t kColumns = 7;
constexpr size_t kFirstNumberColumn = 5;

using Row = std::array<std::string, kColumns>;

/// Words to the left and numbers to the right, in columns two spaces apart.
std::string lay_out(const std::vector<Row>& rows) {
  std::array<size_t, kColumns> widths = {};
  for (const Row& row : rows) {
    for (size_t column = 0; column < kColumns; ++column) {
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  std::vector<std::string> lines;
  for (Row row : rows) {
    for (size_t column = 0; column < kColumns; ++column) {
      std::string& cell = row[column];
      cell.insert(column < kFirstNumberColumn ? cell.size() : 0, widths[column] - cell.size(), ' ');
    }
    lines.push_back(detail::join(row, "  "));
  }
  return detail::join(lines, "\n");
}

}  // namespace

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
  std::vector<Row> rows = {{"op", "argument", "from", "to", "how", "count", "bytes"}};
  for (const CastRecord& cast : report.casts) {
    rows.push_back({qualified_name(*cast.op), cast.argument, name(cast.from), name(cast.to),
                    to_string(cast.how), std::to_string(cast.count), std::to_string(cast.bytes)});
  }
  return lay_out(rows);
}

std::ostream& operator<<(std::ostream& stream, const CastReport& report) {
  return stream << to_string(report);
}

}  // namespace opsmith
