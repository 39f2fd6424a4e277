// Converts between ProcessSummary and proto::Original, the message in which a
// .gpuprof file written by `gpuprof export` keeps the summary of the trace that
// it was made from. The schema calls the summary's intervals `stretches`, and
// its warnings `caveats`.
#include "reader/native/original.h"

#include <algorithm>

#include "reader/native/chunk_loader.h"

namespace gpuprof::reader::native {

proto::Original EncodeOriginal(const ProcessSummary& summary) {
  proto::Original out;
  out.set_finished(summary.finished);
  out.set_cut_short(summary.cut_short);
  out.set_recovered(summary.recovered);
  out.set_windows(summary.windows);
  out.set_recorded_ns(summary.recorded_ns);
  for (const format::Span& interval : summary.intervals) {
    out.add_stretches(interval.start_ns);
    out.add_stretches(interval.end_ns());
  }
  out.set_counts_drops(summary.counts_drops);
  out.set_gpu_recorded(summary.gpu_recorded);
  for (const format::SourceStatus& status : summary.sources) {
    proto::Source& source = *out.add_sources();
    source.set_name(status.name);
    source.set_state(static_cast<proto::Source::State>(status.state));
    source.set_detail(status.detail);
  }
  out.set_invalid_host_records(summary.invalid_host_records);
  out.set_unread_events(summary.unread_events);
  out.set_missing_chunks(summary.missing_chunks);
  out.set_evicted_chunks(summary.evicted_chunks);
  out.set_kept_from_ns(std::max<int64_t>(summary.kept_from_ns, 0));
  out.set_damaged_bytes(summary.damaged_bytes);
  out.set_damage(std::string(summary.damage.message()));
  out.set_snapshot_reason(summary.snapshot_reason);
  for (const std::string& warning : summary.warnings) out.add_caveats(warning);
  return out;
}

void ApplyOriginal(const proto::Original& original, ProcessSummary& summary) {
  summary.finished &= original.finished();
  summary.cut_short = original.cut_short();
  summary.recovered = original.recovered();
  summary.windows = original.windows();
  summary.recorded_ns = ClampTime(original.recorded_ns());
  summary.intervals.clear();
  // The list alternates start and end times. Force them into ascending order.
  int64_t end_ns = 0;
  for (int i = 0; i + 1 < original.stretches_size(); i += 2) {
    const int64_t start_ns = std::max(ClampTime(original.stretches(i)), end_ns);
    end_ns = std::max(ClampTime(original.stretches(i + 1)), start_ns);
    summary.intervals.push_back({start_ns, end_ns - start_ns});
  }
  summary.counts_drops = original.counts_drops();
  summary.gpu_recorded = original.gpu_recorded();
  summary.sources.clear();
  for (const proto::Source& source : original.sources()) {
    summary.sources.push_back(DecodeMessage<format::SourceStatus>(source));
  }
  summary.invalid_host_records += original.invalid_host_records();
  summary.unread_events += original.unread_events();
  summary.missing_chunks += original.missing_chunks();
  summary.evicted_chunks += original.evicted_chunks();
  summary.kept_from_ns = ClampTime(original.kept_from_ns());
  summary.damaged_bytes += original.damaged_bytes();
  if (!original.damage().empty()) {
    summary.damage.Update(absl::DataLossError(original.damage()));
  }
  summary.snapshot_reason = original.snapshot_reason();
  summary.warnings.assign(original.caveats().begin(), original.caveats().end());
}

}  // namespace gpuprof::reader::native
