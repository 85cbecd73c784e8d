// Tensors as text.
#include <opsmith/core/make_tensor.h>

#include <algorithm>
#include <charconv>
#include <ostream>

namespace opsmith {
namespace {

constexpr int64_t kMaxPrintedInFull = 1000;
constexpr int64_t kEdgeItems = 3;
constexpr int64_t kMaxPrinted = int64_t{1} << kMaxRank;
constexpr int kSignificantDigits = 6;
constexpr size_t kLineWidth = 80;
constexpr std::string_view kOpening = "tensor(";

std::string element_text(Scalar value) {
  if (!value.is_floating()) return to_string(value);
  const auto real = value.to<double>();
  if (real != real) return "nan";
  char digits[32];
  const auto written = std::to_chars(digits, digits + sizeof digits, real,
                                     std::chars_format::general, kSignificantDigits);
  const std::string text(digits, written.ptr);
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + "." : text;
}

/// How many items to show at each end of a dimension. A tensor of high rank may be huge although no
/// dimension is long, and then gets fewer.
int64_t count_edge_items(const Tensor& tensor) {
  if (tensor.numel() <= kMaxPrintedInFull) return kMaxPrintedInFull;
  for (int64_t items = kEdgeItems; items > 1; --items) {
    int64_t shown = 1;
    for (const int64_t size : tensor.sizes()) {
      shown *= std::min(size, 2 * items);
    }
    if (shown <= kMaxPrinted) return items;
  }
  return 1;
}

/// Lays the values out twice: once to find the widest, and once padded to it.
class Printer {
 public:
  explicit Printer(const Tensor& tensor) : tensor_(tensor), edge_items_(count_edge_items(tensor)) {}

  std::string values() {
    write(0, 0);
    text_.clear();
    column_ = kOpening.size();
    write(0, 0);
    return text_;
  }

 private:
  void write(int64_t dim, int64_t offset) {
    if (dim == tensor_.dim()) {
      const std::string element = element_text(make_view(tensor_, {}, {}, offset).item());
      width_ = std::max(width_, element.size());
      append(std::string(width_ - element.size(), ' ') + element);
      return;
    }
    const int64_t size = tensor_.size(dim);
    const bool elide = size > 2 * edge_items_;
    append("[");
    for (int64_t index = 0; index < size; ++index) {
      if (index > 0) separate(dim);
      if (elide && index == edge_items_) {
        append("...");
        separate(dim);
        index = size - edge_items_;
      }
      write(dim + 1, offset + index * tensor_.stride(dim));
    }
    append("]");
  }

  void separate(int64_t dim) {
    const auto inner_dims = static_cast<size_t>(tensor_.dim() - dim - 1);
    append(",");
    if (inner_dims == 0 && column_ + width_ + 2 <= kLineWidth) {
      append(" ");
      return;
    }
    column_ = kOpening.size() + dim + 1;
    text_ += std::string(inner_dims > 1 ? 2 : 1, '\n') + std::string(column_, ' ');
  }

  void append(const std::string& piece) {
    text_ += piece;
    column_ += piece.size();
  }

  const Tensor& tensor_;
  int64_t edge_items_;
  std::string text_;
  size_t width_ = 0;
  size_t column_ = 0;
};

}  // namespace

std::string to_string(const Tensor& tensor) {
  if (!tensor.defined()) return "tensor(undefined)";
  std::string text(kOpening);
  if (tensor.device().is_meta() || tensor.numel() == 0) {
    text += detail::concat(tensor.numel() == 0 ? "[]" : "...", ", shape=", tensor.sizes());
  } else {
    text += Printer(tensor.to(kCpu)).values();
  }
  text += detail::concat(", dtype=", tensor.dtype());
  if (!tensor.device().is_cpu()) text += detail::concat(", device=", tensor.device());
  if (tensor.has_names()) text += detail::concat(", names=", tensor.names());
  return text + ")";
}

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) {
  return stream << to_string(tensor);
}

}  // namespace opsmith
