// The tables of peak rates, with their sources, and the parser of --peak.
#include "analysis/totals/peak_rates.h"

#include <cmath>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace gpuprof::analysis {
namespace {

struct DataSheet {
  absl::string_view name;  // A part of the device's name.
  // This tells apart GPUs of similar names, and excludes partitions of a GPU.
  uint32_t multiprocessors;
  // By Precision, without sparsity. Zero if the GPU lacks that arithmetic.
  std::array<double, 7> tflops_per_s;
  double gb_per_s;
};

// The first match counts. The sources are NVIDIA's data sheet of each GPU, its
// "H100 Tensor Core GPU Architecture" paper, and AMD's data sheet of each
// Instinct GPU. fp64 and fp32 are those of the matrix units where there are
// any.
constexpr DataSheet kDataSheets[] = {
    {"V100-PCIE", 80, {7, 14, 0, 112, 0, 0, 0}, 900},
    {"V100-SXM2", 80, {7.8, 15.7, 0, 125, 0, 0, 0}, 900},
    {"V100-DGXS", 80, {7.8, 15.7, 0, 125, 0, 0, 0}, 900},
    {"Tesla T4", 40, {0, 8.1, 0, 65, 0, 0, 130}, 320},
    {"A100-SXM4-80GB", 108, {19.5, 19.5, 156, 312, 312, 0, 624}, 2039},
    {"A100 80GB PCIe", 108, {19.5, 19.5, 156, 312, 312, 0, 624}, 1935},
    {"A100-SXM4-40GB", 108, {19.5, 19.5, 156, 312, 312, 0, 624}, 1555},
    {"A100-PCIE-40GB", 108, {19.5, 19.5, 156, 312, 312, 0, 624}, 1555},
    {"A100-PG509-200", 108, {19.5, 19.5, 156, 312, 312, 0, 624}, 1555},
    {"NVIDIA L40S", 142, {0, 91.6, 183, 362, 362, 733, 733}, 864},
    {"NVIDIA L4", 58, {0, 30.3, 60, 121, 121, 242, 242}, 300},
    {"H100 PCIe", 114, {51.2, 51.2, 378, 756, 756, 1513, 1513}, 2039},
    {"H100 80GB HBM3",
     132,
     {66.9, 66.9, 494.7, 989.4, 989.4, 1979, 1979},
     3352},
    {"H200 NVL", 132, {60, 60, 417.5, 835.5, 835.5, 1670, 1670}, 4800},
    {"NVIDIA H200", 132, {66.9, 66.9, 494.7, 989.4, 989.4, 1979, 1979}, 4800},
    {"NVIDIA B200", 148, {37, 75, 1125, 2250, 2250, 4500, 4500}, 7700},
    {"MI300X", 304, {163.4, 163.4, 653.7, 1307, 1307, 2615, 2615}, 5300},
    {"MI325X", 304, {163.4, 163.4, 653.7, 1307, 1307, 2615, 2615}, 6000},
    {"MI350X", 256, {72.1, 144.2, 0, 2307, 2307, 4614, 4614}, 8000},
    {"MI355X", 256, {78.6, 157.3, 0, 2517, 2517, 5033, 5033}, 8000}};

// Parses a positive number that may end in G, T or P.
std::optional<double> ParseRate(absl::string_view text) {
  double scale = 1;
  for (const auto& [suffix, factor] :
       {std::pair('G', 1e9), {'T', 1e12}, {'P', 1e15}}) {
    if (scale == 1 && !text.empty() && text.back() == suffix) {
      text.remove_suffix(1);
      scale = factor;
    }
  }
  double number = 0;
  if (!absl::SimpleAtod(text, &number) || !std::isfinite(number * scale)) {
    return std::nullopt;
  }
  // A smaller rate is a forgotten suffix.
  return number * scale >= 1e6 ? std::optional(number * scale) : std::nullopt;
}

}  // namespace

PeakRates PeakRates::Of(const format::Device& device) {
  PeakRates rates;
  const auto* const sheet =
      absl::c_find_if(kDataSheets, [&](const DataSheet& entry) {
        return absl::StrContains(device.name, entry.name) &&
               device.multiprocessors == entry.multiprocessors;
      });
  if (sheet == std::end(kDataSheets)) return rates;
  for (size_t i = 0; i < sheet->tflops_per_s.size(); ++i) {
    if (sheet->tflops_per_s[i] > 0) {
      rates.flops_per_s_[i] = 1e12 * sheet->tflops_per_s[i];
    }
  }
  rates.bytes_per_s_ = 1e9 * sheet->gb_per_s;
  return rates;
}

absl::Status PeakRates::Set(absl::string_view text) {
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(text, absl::MaxSplits('=', 1));
  const std::optional<double> rate = ParseRate(parts.second);
  const auto index = static_cast<size_t>(
      absl::c_find(kPrecisionNames, parts.first) - kPrecisionNames.begin());
  if (rate && parts.first == "bytes") {
    bytes_per_s_ = rate;
  } else if (rate && index < static_cast<size_t>(Precision::kUnknown)) {
    flops_per_s_[index] = rate;
  } else {
    return absl::InvalidArgumentError(absl::StrCat(
        "\"", text,
        "\" is not KIND=RATE, as in bf16=989T. KIND is fp64, fp32, tf32, fp16, "
        "bf16, fp8, int8 or bytes; RATE is per second, with G, T or P"));
  }
  return absl::OkStatus();
}

void PeakRates::Override(const PeakRates& preferred) {
  for (size_t i = 0; i < flops_per_s_.size(); ++i) {
    if (preferred.flops_per_s_[i]) flops_per_s_[i] = preferred.flops_per_s_[i];
  }
  if (preferred.bytes_per_s_) bytes_per_s_ = preferred.bytes_per_s_;
}

std::optional<double> PeakFlopsPerSecond(const format::Device& device,
                                         format::DeclaredWork precision) {
  // The results per clock cycle and SM, from the table "Throughput of Native
  // Arithmetic Instructions" of NVIDIA's CUDA C++ Programming Guide.
  constexpr struct {
    uint32_t major, minor, fp32, fp64;
  } kLanes[] = {{6, 0, 64, 32}, {6, 1, 128, 4},  {7, 0, 64, 32},
                {7, 5, 64, 2},  {8, 0, 64, 32},  {8, 6, 128, 2},
                {8, 9, 128, 2}, {9, 0, 128, 64}, {10, 0, 128, 64},
                {12, 0, 128, 2}};
  if (device.vendor != format::Vendor::kNvidia) return std::nullopt;
  const double cycles_per_s = 1e3 * device.clock_khz * device.multiprocessors;
  for (const auto& [major, minor, fp32, fp64] : kLanes) {
    if (major != device.compute_major || minor != device.compute_minor ||
        cycles_per_s == 0) {
      continue;
    }
    if (precision == format::kFp32Flops) return 2 * fp32 * cycles_per_s;
    if (precision == format::kFp64Flops) return 2 * fp64 * cycles_per_s;
  }
  return std::nullopt;
}

}  // namespace gpuprof::analysis
