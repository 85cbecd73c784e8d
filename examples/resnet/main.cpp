// Prints the five likeliest classes of each image. docs/models.md is the manual.
#include <getopt.h>
#include <opsmith/opsmith.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <optional>

#include "image.h"
#include "model.h"
#include "preprocess.h"

namespace {

namespace os = opsmith;

constexpr int64_t kClassesShown = 5;

constexpr const char* kUsage = R"(usage: classify [OPTION...] FOLDER IMAGE...

FOLDER holds a ResNet's config.json and model.safetensors. An IMAGE is a JPEG or a PNG.

  --labels FILE  a JSON file whose id2label names the classes
  --autocast     multiply in bfloat16
  --record FILE  write the ops that ran, for a selective build
  --threads N    the default is one for each core
)";

struct Options {
  std::filesystem::path folder;
  std::vector<std::string> images;
  std::optional<std::filesystem::path> labels;
  std::optional<std::filesystem::path> record;
  std::optional<int> threads;
  bool autocast = false;
};

[[noreturn]] void exit_with_usage(int status) {
  (status == 0 ? std::cout : std::cerr) << kUsage;
  std::exit(status);
}

int parse_threads(const std::string& word) {
  int count = 0;
  const char* end = word.data() + word.size();
  if (std::from_chars(word.data(), end, count).ptr != end || count < 1) {
    std::cerr << "classify: --threads must be a positive integer, but is '" << word << "'\n";
    exit_with_usage(2);
  }
  return count;
}

Options parse_options(int argc, char** argv) {
  constexpr option kKnown[] = {
      {"labels", required_argument, nullptr, 'l'}, {"autocast", no_argument, nullptr, 'a'},
      {"record", required_argument, nullptr, 'r'}, {"threads", required_argument, nullptr, 't'},
      {"help", no_argument, nullptr, 'h'},         {}};
  Options options;
  for (int found = 0; (found = getopt_long(argc, argv, "h", kKnown, nullptr)) != -1;) {
    switch (found) {
      case 'l':
        options.labels = optarg;
        break;
      case 'a':
        options.autocast = true;
        break;
      case 'r':
        options.record = optarg;
        break;
      case 't':
        options.threads = parse_threads(optarg);
        break;
      default:
        exit_with_usage(found == 'h' ? 0 : 2);
    }
  }
  if (argc - optind < 2) exit_with_usage(2);
  options.folder = argv[optind];
  options.images.assign(argv + optind + 1, argv + argc);
  return options;
}

/// A line for each class: its probability, its index, and its name if there are names.
void print_likeliest(const os::Tensor& logits, const std::vector<std::string>& names) {
  const int64_t count = std::min(kClassesShown, logits.numel());
  const auto [probabilities, classes] =
      os::topk(os::softmax(logits, -1, os::DType::Float32), count);
  for (int64_t rank = 0; rank < count; ++rank) {
    const float probability = probabilities.data<float>()[rank];
    const int64_t index = classes.data<int64_t>()[rank];
    std::cout << std::fixed << std::setw(10) << probability << std::setw(6) << index
              << (names.empty() ? "" : "  " + names[index]) << '\n';
  }
}

void classify(const Options& options) {
  if (options.threads) os::set_num_threads(*options.threads);
  const resnet::Config config = resnet::read_config(options.folder / "config.json");
  const std::vector<std::string> names =
      options.labels ? resnet::read_class_names(*options.labels, config.classes)
                     : config.class_names;
  const resnet::ResNet model(config, resnet::Weights(options.folder / "model.safetensors"));

  // One region for all the images, so that each weight is cast once.
  std::optional<os::Autocast> region;
  if (options.autocast) region.emplace(os::DType::BFloat16);
  for (const std::string& path : options.images) {
    const os::Tensor input = resnet::preprocess(resnet::read_image(path), config.preprocessing);
    std::cout << path << '\n';
    print_likeliest(model(input), names);
  }
}

void classify_and_record(const Options& options, const std::filesystem::path& path) {
  os::SelectionRecorder recorder;
  const os::ObserverScope scope(recorder);
  classify(options);
  std::ofstream file(path);
  file << recorder.yaml() << std::flush;
  if (!file) throw std::runtime_error("cannot write " + path.string());
}

}  // namespace

int main(int argc, char** argv) try {
  const Options options = parse_options(argc, argv);
  if (options.record) {
    classify_and_record(options, *options.record);
  } else {
    classify(options);
  }
} catch (const std::exception& error) {
  std::cerr << "classify: error: " << error.what() << '\n';
  return 1;
}
