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
#include "quantized_model.h"

namespace {

namespace os = opsmith;

constexpr int64_t kClassesShown = 5;

constexpr const char* kUsage = R"(usage: classify [OPTION...] FOLDER IMAGE...

FOLDER holds a ResNet's config.json and model.safetensors. An IMAGE is a JPEG or a PNG.

  --labels FILE      a JSON file whose id2label names the classes
  --autocast         multiply in bfloat16
  --int8             multiply in 8 bits, calibrated on the IMAGEs
  --calibrate IMAGE  with --int8, calibrate on this one instead; repeat it for more
  --record FILE      write the ops that ran, for a selective build
  --threads N        the default is one for each core
)";

struct Options {
  std::filesystem::path folder;
  std::vector<std::string> images;
  std::vector<std::string> calibration_images;
  std::optional<std::filesystem::path> labels;
  std::optional<std::filesystem::path> record;
  std::optional<int> threads;
  bool autocast = false;
  bool int8 = false;
};

[[noreturn]] void exit_with_usage(int status) {
  (status == 0 ? std::cout : std::cerr) << kUsage;
  std::exit(status);
}

[[noreturn]] void refuse(const std::string& problem) {
  std::cerr << "classify: " << problem << '\n';
  exit_with_usage(2);
}

int parse_threads(const std::string& word) {
  int count = 0;
  const char* end = word.data() + word.size();
  if (std::from_chars(word.data(), end, count).ptr != end || count < 1) {
    refuse("--threads must be a positive integer, but is '" + word + "'");
  }
  return count;
}

Options parse_options(int argc, char** argv) {
  constexpr option kKnown[] = {
      {"labels", required_argument, nullptr, 'l'}, {"autocast", no_argument, nullptr, 'a'},
      {"record", required_argument, nullptr, 'r'}, {"threads", required_argument, nullptr, 't'},
      {"int8", no_argument, nullptr, '8'},         {"calibrate", required_argument, nullptr, 'c'},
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
      case '8':
        options.int8 = true;
        break;
      case 'c':
        options.calibration_images.emplace_back(optarg);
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
  if (options.int8 && options.autocast) refuse("choose one of --int8 and --autocast");
  if (options.calibration_images.empty()) {
    options.calibration_images = options.images;
  } else if (!options.int8) {
    refuse("--calibrate needs --int8");
  }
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
  const auto read_input = [&](const std::string& path) {
    return resnet::preprocess(resnet::read_image(path), config.preprocessing);
  };

  std::optional<resnet::QuantizedResNet> quantized;
  if (options.int8) {
    std::vector<os::Tensor> samples;
    for (const std::string& path : options.calibration_images) {
      samples.push_back(read_input(path));
    }
    quantized.emplace(model, os::cat(samples));
  }

  // One region for all the images, so that each weight is cast once.
  std::optional<os::Autocast> region;
  if (options.autocast) region.emplace(os::DType::BFloat16);
  for (const std::string& path : options.images) {
    const os::Tensor input = read_input(path);
    std::cout << path << '\n';
    print_likeliest(quantized ? (*quantized)(input) : model(input), names);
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
