// A boxed argument or result.
#pragma once

#include <opsmith/core/arguments.h>

#include <new>

namespace opsmith {

/// Any value that a schema can name. It owns what it holds, and copies share lists and strings.
/// Each accessor throws a TypeError if the value is of another kind.
class OPSMITH_API Value {
 public:
  enum class Kind : uint8_t {
    None,
    Bool,
    Int,
    Float,
    DType,
    Device,
    Dimname,
    MemoryFormat,
    Tensor,  // this and those below own memory
    String,
    IntList,
    FloatList,
    DimnameList,
    TensorList,
  };

  Value() {}  // NOLINT(modernize-use-equals-default): the union would delete it
  Value(std::nullopt_t /*none*/) {}
  Value(Scalar value) {
    if (value.is_floating()) {
      set(Kind::Float, value.to<double>());
    } else {
      set(value.dtype() == DType::Bool ? Kind::Bool : Kind::Int, value.to<int64_t>());
    }
  }
  template <class T>
    requires std::is_arithmetic_v<T>
  Value(T value) : Value(Scalar(value)) {}
  Value(Bool value) : Value(static_cast<bool>(value)) {}
  Value(DType value) { set(Kind::DType, value); }
  Value(Device value) { set(Kind::Device, value); }
  Value(Dimname value) { set(Kind::Dimname, value); }
  Value(MemoryFormat value) { set(Kind::MemoryFormat, value); }
  Value(Tensor value) : kind_(Kind::Tensor) { new (&tensor_) Tensor(std::move(value)); }
  Value(OptionalTensor value) : Value(value ? Value(*value) : Value()) {}
  Value(std::string_view text);
  Value(const char* text) : Value(std::string_view(text)) {}
  Value(const std::string& text) : Value(std::string_view(text)) {}
  Value(IntList values);
  Value(FloatList values);
  Value(DimnameList values);
  Value(TensorList values);
  template <class T>
  Value(const std::vector<T>& values) : Value(List<T>(values)) {}
  template <class T>
  Value(const std::optional<T>& value) : Value(value ? Value(*value) : Value()) {}

  Value(const Value& other);
  Value(Value&& other) noexcept { take(other); }
  // Two forms, for the reason that Tensor gives.
  Value& operator=(const Value& other) { return *this = Value(other); }
  Value& operator=(Value&& other) noexcept {
    Value taken(std::move(other));
    clear();
    take(taken);
    return *this;
  }
  ~Value() { clear(); }

  Kind kind() const { return kind_; }
  bool is_none() const { return kind_ == Kind::None; }
  bool is_number() const { return kind_ >= Kind::Bool && kind_ <= Kind::Float; }

  /// The value as the type that a kernel takes: `as<Tensor>()`, `as<IntList>()`, `as<Scalar>()`,
  /// `as<std::optional<DType>>()` and so on. Lists and strings last as long as the Value.
  template <class T>
  decltype(auto) as() const {
    return read(std::type_identity<T>{});
  }

  /// The tensors in it, if any: one for a Tensor, and all those of a TensorList.
  TensorList tensors() const {
    if (kind_ == Kind::Tensor) return {&tensor_, 1};
    return kind_ == Kind::TensorList ? as_list<Tensor>(Kind::TensorList) : TensorList();
  }

 private:
  template <class T>
  using Is = std::type_identity<T>;

  /// The head of one allocation, which the items follow.
  struct SharedList {
    std::atomic<size_t> references;
    size_t size;
  };

  const Tensor& read(Is<Tensor>) const {
    expect(Kind::Tensor);
    return tensor_;
  }
  OptionalTensor read(Is<OptionalTensor>) const {
    return is_none() ? OptionalTensor() : read(Is<Tensor>{});
  }
  Scalar read(Is<Scalar>) const {
    if (kind_ == Kind::Int) return get<int64_t>(Kind::Int);
    if (kind_ == Kind::Bool) return read(Is<bool>{});
    return get<double>(Kind::Float);
  }
  bool read(Is<bool>) const { return get<int64_t>(Kind::Bool) != 0; }
  Bool read(Is<Bool>) const { return read(Is<bool>{}); }
  int64_t read(Is<int64_t>) const { return get<int64_t>(Kind::Int); }
  double read(Is<double>) const { return read(Is<Scalar>{}).to<double>(); }
  DType read(Is<DType>) const { return get<DType>(Kind::DType); }
  Device read(Is<Device>) const { return get<Device>(Kind::Device); }
  Dimname read(Is<Dimname>) const { return get<Dimname>(Kind::Dimname); }
  MemoryFormat read(Is<MemoryFormat>) const { return get<MemoryFormat>(Kind::MemoryFormat); }
  IntList read(Is<IntList>) const { return as_list<int64_t>(Kind::IntList); }
  FloatList read(Is<FloatList>) const { return as_list<double>(Kind::FloatList); }
  DimnameList read(Is<DimnameList>) const { return as_list<Dimname>(Kind::DimnameList); }
  TensorList read(Is<TensorList>) const { return as_list<Tensor>(Kind::TensorList); }
  std::string_view read(Is<std::string_view>) const {
    const List<char> text = as_list<char>(Kind::String);
    return {text.data(), text.size()};
  }
  template <class T>
  std::vector<T> read(Is<std::vector<T>>) const {
    const List<T> values = read(Is<List<T>>{});
    return {values.begin(), values.end()};
  }
  template <class T>
  std::optional<T> read(Is<std::optional<T>>) const {
    if (is_none()) return std::nullopt;
    return read(Is<T>{});
  }

  template <class T>
  void set(Kind kind, T value) {
    kind_ = kind;
    __builtin_memcpy(&word_, &value, sizeof value);
  }

  template <class T>
  T get(Kind kind) const {
    expect(kind);
    T value;
    __builtin_memcpy(static_cast<void*>(&value), &word_, sizeof value);
    return value;
  }

  template <class T>
  void set_list(Kind kind, List<T> values);

  template <class T>
  List<T> as_list(Kind kind) const {
    expect(kind);
    return {reinterpret_cast<const T*>(list_ + 1), list_->size};
  }

  void expect(Kind kind) const {
    if (kind_ != kind) throw_wrong_kind(kind);
  }
  [[noreturn]] void throw_wrong_kind(Kind wanted) const;

  void take(Value& other) noexcept {
    kind_ = std::exchange(other.kind_, Kind::None);
    if (kind_ == Kind::Tensor) {
      new (&tensor_) Tensor(std::move(other.tensor_));
    } else if (kind_ > Kind::Tensor) {
      list_ = other.list_;
    } else {
      word_ = other.word_;
    }
  }

  void clear() noexcept {
    if (kind_ == Kind::Tensor) tensor_.~Tensor();
    if (kind_ > Kind::Tensor) release_list();
  }
  void release_list() noexcept;

  union {
    uint64_t word_ = 0;
    Tensor tensor_;
    SharedList* list_;
  };
  Kind kind_ = Kind::None;
};

/// The schema's name for the kind, such as "int[]".
OPSMITH_API std::string to_string(Value::Kind kind);

/// The value as Python would write it, with a tensor given as describe() gives it.
OPSMITH_API std::string to_string(const Value& value);

}  // namespace opsmith
