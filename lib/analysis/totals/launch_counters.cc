#include "analysis/totals/launch_counters.h"

#include <string>

namespace gpuprof::analysis {
namespace {

namespace metric = format::metric;

Figure Product(Figure first, Figure second) {
  return first && second ? Figure(*first * *second) : std::nullopt;
}

}  // namespace

LaunchCounters::LaunchCounters(const format::HwCounterSample& launch,
                               const reader::NameTable& names) {
  for (const auto& [name, value] : launch.values) values_[names[name]] = value;
}

Figure LaunchCounters::operator[](absl::string_view metric) const {
  const auto found = values_.find(metric);
  return found == values_.end() ? std::nullopt : Figure(found->second);
}

Figure LaunchCounters::Share(absl::string_view metric) const {
  return Product((*this)[metric], 0.01);
}

Figure LaunchCounters::Seconds() const {
  return Product((*this)[metric::kDuration], 1e-9);
}

Figure LaunchCounters::DramBytes() const {
  if (const Figure bytes = (*this)[metric::kDramBytes]) return bytes;
  const Figure read = (*this)[metric::kDramRead];
  const Figure written = (*this)[metric::kDramWritten];
  return read && written ? *read + *written
                         : Product((*this)[metric::kDramRate], Seconds());
}

Figure LaunchCounters::PeakBytesPerSecond() const {
  return Product((*this)[metric::kDramPerCycle], (*this)[metric::kDramClock]);
}

Figure LaunchCounters::Flops(const metric::Precision& precision) const {
  // Nsight Compute's roofline has them for each cycle.
  const Figure cycles =
      Product((*this)["smsp__cycles_elapsed.avg.per_second"], Seconds());
  double sum = 0;
  for (const metric::Operation& operation : metric::kOperations) {
    const std::string name = metric::Executed(precision, operation);
    Figure count = (*this)[name];
    if (!count) count = Product((*this)[name + ".per_cycle_elapsed"], cycles);
    if (!count && operation.everywhere) return std::nullopt;
    sum += count.value_or(0) * operation.flops * precision.lanes;
  }
  return sum;
}

Figure LaunchCounters::PeakFlopsPerSecond(
    const metric::Precision& precision) const {
  return Product(Product((*this)[metric::FmasPerCycle(precision)],
                         (*this)[metric::kSmClock]),
                 2 * precision.lanes);
}

Figure LaunchCounters::RemoteBytes(absl::string_view aperture,
                                   absl::string_view operation) const {
  for (const absl::string_view cache : metric::kCaches) {
    const Figure sectors = (*this)[metric::Sectors(cache, aperture, operation)];
    if (sectors) return *sectors * metric::kSectorBytes;
  }
  return std::nullopt;
}

}  // namespace gpuprof::analysis
