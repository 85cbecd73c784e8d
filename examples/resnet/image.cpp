#include "image.h"

#include <opsmith/opsmith.h>
#include <png.h>
#include <turbojpeg.h>

#include <iterator>
#include <memory>
#include <string>

#include "files.h"

namespace resnet {
namespace {

namespace os = opsmith;
using os::Tensor;

Tensor decode_jpeg(const std::string& bytes) {
  const std::unique_ptr<void, int (*)(tjhandle)> decoder(tjInitDecompress(), tjDestroy);
  const auto check = [&](int status) {
    if (status != 0) throw os::Error("cannot decode the JPEG: ", tjGetErrorStr2(decoder.get()));
  };
  const auto* data = reinterpret_cast<const unsigned char*>(bytes.data());
  int width = 0;
  int height = 0;
  int subsampling = 0;
  int colour_space = 0;
  check(tjDecompressHeader3(decoder.get(), data, bytes.size(), &width, &height, &subsampling,
                            &colour_space));
  if (width < 1 || height < 1) throw os::Error("cannot decode the JPEG: it holds no image");

  Tensor pixels = os::allocate({height, width, 3}, os::DType::UInt8);
  check(tjDecompress2(decoder.get(), data, bytes.size(), pixels.mutable_data<uint8_t>(), width,
                      /*pitch=*/0, height, TJPF_RGB, TJFLAG_STOPONWARNING));
  return pixels;
}

Tensor decode_png(const std::string& bytes) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  const std::unique_ptr<png_image, void (*)(png_image*)> cleanup(&image, png_image_free);
  const auto check = [&](int succeeded) {
    if (succeeded == 0) throw os::Error("cannot decode the PNG: ", std::string(image.message));
  };
  check(png_image_begin_read_from_memory(&image, bytes.data(), bytes.size()));

  image.format = PNG_FORMAT_RGBA;
  image.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;  // otherwise 16 bits are taken for linear light
  Tensor pixels = os::allocate({image.height, image.width, 4}, os::DType::UInt8);
  check(png_image_finish_read(&image, /*background=*/nullptr, pixels.mutable_data(),
                              /*row_stride=*/0, /*colormap=*/nullptr));
  return pixels;
}

}  // namespace

Tensor read_image(const std::filesystem::path& path) try {
  std::ifstream file = open_file(path);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  if (bytes.starts_with("\xFF\xD8")) return decode_jpeg(bytes);
  if (bytes.starts_with("\x89PNG")) return decode_png(bytes);
  throw os::Error("it is neither a JPEG nor a PNG");
} catch (const std::exception& error) {
  fail_in(path, error);
}

}  // namespace resnet
