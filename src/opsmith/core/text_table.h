// Tables in plain text.
#pragma once

#include <string>
#include <vector>

namespace opsmith::detail {

using TableRow = std::vector<std::string>;

/// Columns two spaces apart. The first `word_columns` are flush left, and the others flush right.
std::string lay_out_table(const std::vector<TableRow>& rows, size_t word_columns);

}  // namespace opsmith::detail
