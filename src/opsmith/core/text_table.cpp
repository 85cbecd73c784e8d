#include <opsmith/core/text.h>
#include <opsmith/core/text_table.h>

#include <algorithm>

namespace opsmith::detail {

std::string lay_out_table(const std::vector<TableRow>& rows, size_t word_columns) {
  std::vector<size_t> widths;
  for (const TableRow& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  std::vector<std::string> lines;
  for (TableRow row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      std::string& cell = row[column];
      cell.insert(column < word_columns ? cell.size() : 0, widths[column] - cell.size(), ' ');
    }
    lines.push_back(join(row, "  "));
  }
  return join(lines, "\n");
}

}  // namespace opsmith::detail
