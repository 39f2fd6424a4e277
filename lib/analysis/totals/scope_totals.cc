// Merges the statistics of scopes (durations, self time and launched GPU work),
// and formats them as the columns of the reports `scopes`, `tree` and
// `operators`.
#include "analysis/totals/scope_totals.h"

namespace gpuprof::analysis {
namespace {

// A long double holds every int64_t and every double exactly, so cells of both
// types can be compared.
long double AsLongDouble(const Cell& number) {
  const auto* integer = std::get_if<WideInt>(&number);
  return integer != nullptr ? static_cast<long double>(*integer)
                            : std::get<double>(number);
}

}  // namespace

void ScopeTotals::UpdateValueRange(const Cell& value) {
  if (std::holds_alternative<Missing>(value)) return;
  const bool first = std::holds_alternative<Missing>(min_value);
  if (first || AsLongDouble(value) < AsLongDouble(min_value)) min_value = value;
  if (first || AsLongDouble(value) > AsLongDouble(max_value)) max_value = value;
}

ScopeTotals& ScopeTotals::operator+=(const ScopeTotals& other) {
  durations += other.durations;
  open += other.open;
  open_ns += other.open_ns;
  replays += other.replays;
  self_ns += other.self_ns;
  gpu_known |= other.gpu_known;
  gpu_incomplete |= other.gpu_incomplete;
  gpu_span_unknown |= other.gpu_span_unknown;
  gpu_ops += other.gpu_ops;
  gpu_ns += other.gpu_ns;
  gpu_span_ns += other.gpu_span_ns;
  UpdateValueRange(other.min_value);
  UpdateValueRange(other.max_value);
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
                        {"max_value", Unit::kReal},
                        {"replays", Unit::kCount, "Replays", true}}});
}

Row ScopeTotals::Cells() const {
  const bool gpu = gpu_known && !gpu_incomplete;
  return Join<Cell>(
      {durations.Cells(),
       {Number(self_ns), Number(open), Number(open_ns), NumberIf(gpu, gpu_ops),
        NumberIf(gpu, gpu_ns), NumberIf(gpu && !gpu_span_unknown, gpu_span_ns),
        min_value, max_value, Number(replays)}});
}

}  // namespace gpuprof::analysis
