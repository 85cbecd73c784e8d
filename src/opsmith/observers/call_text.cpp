#include <opsmith/observers/call_text.h>
#include <opsmith/observers/quoting.h>

#include <exception>

namespace opsmith::detail {
namespace {

constexpr size_t kMaxListedTensors = 4;
constexpr size_t kMaxValueBytes = 256;

}  // namespace

std::string title_of(const Op& op, Activity activity) {
  std::string title = qualified_name(op);
  if (activity == Activity::InPlace) title.insert(std::min(title.find('.'), title.size()), 1, '_');
  return activity == Activity::Backward ? title + " backward" : title;
}

std::string summarize(const Tensor& tensor) {
  if (!tensor.has_names()) return describe(tensor);
  std::vector<std::string> dims;
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    const Dimname name = tensor.names()[dim];
    dims.push_back(concat(name.is_named() ? concat(name, ": ") : "", tensor.size(dim)));
  }
  const Device device = tensor.device();
  return concat(tensor.dtype(), "[", join(dims), "]",
                device.is_cpu() ? "" : concat(" on ", device));
}

std::string summarize(const Value& value) {
  if (value.kind() == Value::Kind::Tensor) return summarize(value.as<Tensor>());
  if (value.kind() != Value::Kind::TensorList) return shorten(to_string(value), kMaxValueBytes);
  const TensorList tensors = value.tensors();
  std::vector<std::string> items;
  for (const Tensor& tensor : tensors.first(std::min(tensors.size(), kMaxListedTensors))) {
    items.push_back(summarize(tensor));
  }
  if (items.size() < tensors.size()) {
    items.push_back(concat("and ", tensors.size() - items.size(), " more"));
  }
  return concat("[", join(items), "]");
}

std::string current_error_message() {
  constexpr const char* kUnknown = "an exception that has no message";
  const std::exception_ptr exception = std::current_exception();
  if (exception == nullptr) return kUnknown;
  try {
    std::rethrow_exception(exception);
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return kUnknown;
  }
}

}  // namespace opsmith::detail
