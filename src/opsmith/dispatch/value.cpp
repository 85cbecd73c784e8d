#include <opsmith/dispatch/value.h>

#include <memory>

namespace opsmith {

template <class T>
void Value::set_list(Kind kind, List<T> values) {
  void* block = ::operator new(sizeof(SharedList) + values.size() * sizeof(T));
  list_ = new (block) SharedList{1, values.size()};
  std::uninitialized_copy(values.begin(), values.end(), reinterpret_cast<T*>(list_ + 1));
  kind_ = kind;
}

Value::Value(std::string_view text) { set_list(Kind::String, List<char>(text)); }
Value::Value(IntList values) { set_list(Kind::IntList, values); }
Value::Value(FloatList values) { set_list(Kind::FloatList, values); }
Value::Value(DimnameList values) { set_list(Kind::DimnameList, values); }
Value::Value(TensorList values) { set_list(Kind::TensorList, values); }

Value::Value(const Value& other) : kind_(other.kind_) {
  if (kind_ == Kind::Tensor) {
    new (&tensor_) Tensor(other.tensor_);
  } else if (kind_ > Kind::Tensor) {
    list_ = other.list_;
    list_->references.fetch_add(1, std::memory_order_relaxed);
  } else {
    word_ = other.word_;
  }
}

void Value::release_list() noexcept {
  if (list_->references.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  if (kind_ == Kind::TensorList) std::destroy_n(reinterpret_cast<Tensor*>(list_ + 1), list_->size);
  ::operator delete(list_);
}

void Value::throw_wrong_kind(Kind wanted) const {
  throw TypeError("expected a value of type ", wanted, ", but got ", *this);
}

std::string to_string(Value::Kind kind) {
  constexpr const char* kNames[] = {"None",   "bool",    "int",          "float",   "ScalarType",
                                    "Device", "Dimname", "MemoryFormat", "Tensor",  "str",
                                    "int[]",  "float[]", "Dimname[]",    "Tensor[]"};
  return kNames[static_cast<size_t>(kind)];
}

std::string to_string(const Value& value) {
  using Kind = Value::Kind;
  switch (value.kind()) {
    case Kind::None:
      return "None";
    case Kind::Bool:
    case Kind::Int:
    case Kind::Float:
      return to_string(value.as<Scalar>());
    case Kind::DType:
      return to_string(value.as<DType>());
    case Kind::Device:
      return to_string(value.as<Device>());
    case Kind::Dimname:
      return to_string(value.as<Dimname>());
    case Kind::MemoryFormat:
      return to_string(value.as<MemoryFormat>());
    case Kind::Tensor:
      return describe(value.as<Tensor>());
    case Kind::String:
      return detail::concat("\"", value.as<std::string_view>(), "\"");
    case Kind::IntList:
      return to_string(value.as<IntList>());
    case Kind::FloatList:
      return to_string(value.as<FloatList>());
    case Kind::DimnameList:
      return to_string(value.as<DimnameList>());
    case Kind::TensorList:
      break;
  }
  std::vector<std::string> items;
  for (const Tensor& tensor : value.tensors()) {
    items.push_back(describe(tensor));
  }
  return detail::concat("[", detail::join(items), "]");
}

}  // namespace opsmith
