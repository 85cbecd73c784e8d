#include <opsmith/core/dtype.h>
#include <opsmith/core/text.h>

#include <vector>

namespace opsmith {

const char* dtype_name(DType dtype) {
  constexpr const char* kNames[kNumDTypes] = {"bool",  "uint8",   "int8",     "int16",   "int32",
                                              "int64", "float16", "bfloat16", "float32", "float64"};
  return kNames[static_cast<int>(dtype)];
}

std::string to_string(DTypeSet dtypes) {
  std::vector<DType> members;
  for (int i = 0; i < kNumDTypes; ++i) {
    if (dtypes.contains(static_cast<DType>(i))) members.push_back(static_cast<DType>(i));
  }
  if (members.size() < 2) return detail::join(members);
  return detail::concat(detail::join(List<DType>(members).drop_last(1)), " or ", members.back());
}

}  // namespace opsmith
