#include "analysis/totals/scope_totals.h"

namespace gpuprof::analysis {
namespace {

// Holds every int64_t and every double exactly.
long double Magnitude(const Cell& number) {
  const auto* integer = std::get_if<WideInt>(&number);
  return integer != nullptr ? static_cast<long double>(*integer)
                            : std::get<double>(number);
}

}  // namespace

void ScopeTotals::NoteValue(const Cell& value) {
  if (std::holds_alternative<Missing>(value)) return;
  const bool first = std::holds_alternative<Missing>(min_value);
  if (first || Magnitude(value) < Magnitude(min_value)) min_value = value;
  if (first || Magnitude(value) > Magnitude(max_value)) max_value = value;
}

ScopeTotals& ScopeTotals::operator+=(const ScopeTotals& other) {
  durations += other.durations;
  open += other.open;
  open_ns += other.open_ns;
  self_ns += other.self_ns;
  gpu_known |= other.gpu_known;
  lacks_gpu |= other.lacks_gpu;
  gpu_ops += other.gpu_ops;
  gpu_ns += other.gpu_ns;
  gpu_span_ns += other.gpu_span_ns;
  NoteValue(other.min_value);
  NoteValue(other.max_value);
  return *this;
}

std::vector<Column> ScopeTotals::Columns() {
  return Join<Column>({DurationHistogram::Columns(/*detailed=*/false),
                       {{"self_ns", Unit::kNs, "Self"},
                        {"open", Unit::kCount, "Open", true},
                        {"open_ns", Unit::kNs, "Open for", true},
                        {"gpu_ops", Unit::kCount, "GPU ops"},
                        {"gpu_ns", Unit::kNs, "GPU time"},
                        {"gpu_span_ns", Unit::kNs, "GPU span"},
                        {"min_value", Unit::kReal},
                        {"max_value", Unit::kReal}}});
}

Row ScopeTotals::Cells() const {
  const bool gpu = gpu_known && !lacks_gpu;
  return Join<Cell>({durations.Cells(),
                     {Number(self_ns), Number(open), Number(open_ns),
                      NumberIf(gpu, gpu_ops), NumberIf(gpu, gpu_ns),
                      NumberIf(gpu, gpu_span_ns), min_value, max_value}});
}

}  // namespace gpuprof::analysis
