// Parses the input values, types and shapes that torch.profiler records for an
// event of torch.distributed (whose C++ library is c10d), and computes the size
// of the input tensors from them.
#include "reader/import/chrome/c10d_arguments.h"

#include <cmath>
#include <utility>

#include "absl/strings/numbers.h"

namespace gpuprof::reader::chrome {
namespace {

// Returns the size of a C++ element type as PyTorch spells it, or else NaN.
double ElementSize(absl::string_view type) {
  constexpr std::pair<absl::string_view, double> kSizes[] = {
      {"bool", 1},      {"signed char", 1}, {"unsigned char", 1},
      {"short int", 2}, {"c10::Half", 2},   {"c10::BFloat16", 2},
      {"int", 4},       {"float", 4},       {"long int", 8},
      {"long", 8},      {"double", 8},      {"c10::complex<float>", 8}};
  for (const auto& [name, size] : kSizes) {
    if (name == type) return size;
  }
  return NAN;
}

}  // namespace

bool C10dArguments::Read(JsonScanner& json, absl::string_view key) {
  if (key == "Concrete Inputs") {
    json.ReadArray([&] { json.ReadText(values.emplace_back()); });
  } else if (key == "Input type") {
    json.ReadArray([&] { json.ReadText(types.emplace_back()); });
  } else if (key == "Input Dims") {
    json.ReadArray([&] {
      double& count = elements.emplace_back(1);
      json.ReadArray([&] {
        const int64_t size = json.ReadInt().value_or(-1);
        count *= size < 0 ? NAN : static_cast<double>(size);
      });
    });
  } else {
    return false;
  }
  return true;
}

std::optional<uint64_t> C10dArguments::Bytes() const {
  constexpr double kMaxBytes = 1e15;  // A double counts exactly up to here.
  if (types.empty() || types.size() != elements.size()) return std::nullopt;
  double bytes = 0;
  for (size_t i = 0; i < types.size(); ++i) {
    bytes += elements[i] * ElementSize(types[i]);
  }
  if (std::isnan(bytes) || bytes > kMaxBytes) return std::nullopt;
  return static_cast<uint64_t>(bytes);
}

std::optional<uint32_t> C10dArguments::NumberAt(size_t index) const {
  uint32_t number = 0;
  if (index >= values.size() || !absl::SimpleAtoi(values[index], &number)) {
    return std::nullopt;
  }
  return number;
}

}  // namespace gpuprof::reader::chrome
