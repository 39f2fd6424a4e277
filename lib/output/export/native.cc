// Exports gpuprof's native format (.gpuprof), to merge, trim or convert traces.
// Re-encodes every record that the reader dispatches, so that each report gives
// the same result for the export as for the original. Host events are encoded
// in native_host.h, and all other records here.
//
// A trace is a sequence of chunks: compressed blocks that can be decoded on
// their own, each with its own table of names. Host chunks hold scopes (named
// intervals that nest on a thread), ranges (intervals that need not nest) and
// instant events. Record chunks, which the format calls GPU chunks, hold the
// rest. The export's clock is the input's, shifted for other tools' traces so
// that no time is negative.
#include <algorithm>
#include <functional>
#include <map>

#include "absl/container/flat_hash_set.h"
#include "analysis/framework/analysis_pass.h"
#include "analysis/telemetry/physical_gpus.h"
#include "analysis/warnings/warnings.h"
#include "common/format/record_chunk.h"
#include "output/export/formats.h"
#include "output/export/native_host.h"
#include "reader/model/scope_stack.h"
#include "reader/native/original.h"

namespace gpuprof::output {
namespace {

using format::NameId;
using reader::RangeChange;
using reader::ThreadEvent;

// Writes the chunks of one process. Errors are stored in `status`. WantsTime
// and WantsDevice, from Analyzer, apply the filter: the options --from and --to
// (the time filter), and --device.
class NativeWriter final : public analysis::Analyzer {
 public:
  NativeWriter(analysis::ProcessContext& context, ByteFile& file,
               absl::Status& status)
      : Analyzer(context),
        out_(context.process(), context.clock(), file),
        host_(names(), out_),
        status_(status) {}

  void OnThreadName(uint32_t tid, absl::string_view name) override {
    host_.SetThreadName(tid, name);
  }
  void OnDevice(const format::Device& device) override {
    devices_[device.id] = device;
  }

  void OnThreadEvents(uint32_t tid,
                      absl::Span<const ThreadEvent> events) override {
    reader::ScopeStack<Scope>& scopes = scopes_[tid];
    for (const ThreadEvent& event : events) {
      if (PassesFilter(tid, event, scopes)) host_.Add(tid, event);
    }
  }

  void OnRange(const format::Range& range, RangeChange change) override {
    if (WantsTime(range.begin_ns)) host_.Add(range, change);
  }
  void OnOpenMp(const format::Range& range, RangeChange change) override {
    if (WantsTime(range.begin_ns)) host_.AddOpenMp(range, change);
  }
  // A break is a period in which recording was stopped or chunks are missing.
  void OnBreak() override { host_.AddBreak(); }

  void OnApiCall(const format::ApiCall& call,
                 absl::Span<const reader::LaunchedWork> /*launched*/) override {
    Add(call);
  }
  void OnGpuWork(const reader::GpuWork& work) override {
    if (work.kernel != nullptr) Add(*work.kernel);
    if (work.copy != nullptr) Add(*work.copy);
    if (work.graph != nullptr) Add(*work.graph);
  }
// Defines the callback of each remaining kind of record, such as OnSync.
#define GPUPROF_X(Record, ...) \
  void On##Record(const format::Record& record) override { Add(record); }
  GPUPROF_OTHER_RECORDS(GPUPROF_X)
#undef GPUPROF_X

  void OnPhysicalGpu(const format::PhysicalGpu& gpu) override {
    chunk_.Describe(gpu);
    is_gpu_excluded_[gpu.index] = !analysis::WantsPhysicalGpu(filter(), gpu);
  }
  void OnSample(const format::Sample& sample) override {
    if (!is_gpu_excluded_[sample.gpu_index]) Add(sample);
  }

  // A summary has no individual events, only their sums over each interval.
  // Each interval becomes a chunk of its own.
  void OnTotals(absl::Span<const format::Total> totals,
                int64_t time_ns) override {
    if (!WantsTime(time_ns)) return;
    format::ChunkNames chunk;
    NameMap name_map(names());
    std::vector<format::Total> rows(totals.begin(), totals.end());
    for (format::Total& row : rows) {
      if (row.has_name()) {
        row.name = name_map.Map(row.name, chunk, row.is_openmp);
      }
      if (row.comm_event.name != format::kNoId) {
        row.comm_event.name = name_map.Map(row.comm_event.name, chunk);
      }
    }
    const format::Message encoded = format::EncodeTotals(rows, std::identity());
    out_.Write({format::Content::kGpu,
                {out_.ToExportTime(time_ns), out_.ToExportTime(time_ns)},
                chunk.fields(),
                format::Message().Bytes(proto::GpuEvents::kTotalsFieldNumber,
                                        encoded.bytes())});
  }

  void EndProcess(const reader::ProcessSummary& summary) override {
    // Open work is GPU work that was not seen to end. Its record is provisional
    // if the recorder was still waiting for the work, which might yet end. The
    // reader therefore counts provisional records only in the last record
    // chunk, so all records of open work are written last.
    for (const format::OpenWork& work : open_work_) chunk_.Add(Translate(work));
    FlushRecords();
    out_.set_losses(summary.losses);
    out_.set_metadata(summary.metadata);
    if (summary.ending) out_.SetEnding(*summary.ending);
    // Store the input's summary, so that reports on the export show the same
    // recorded time and warnings.
    host_.Finish(reader::native::EncodeOriginal(ApplyFilter(summary))
                     .SerializeAsString());
    status_.Update(out_.status());
  }

 private:
  struct Scope {
    bool is_kept;  // Whether it began within the time filter.
  };

  // Returns whether `event` passes the time filter, and updates `scopes`. A
  // scope is kept whole if it begins within the filter, so its end, and the
  // events inside it that mark lost events (kGap) or describe communication
  // (kCommEvent), follow the decision for its begin. The end of a step (an
  // iteration of the main loop) is kept if its begin was.
  bool PassesFilter(uint32_t tid, const ThreadEvent& event,
                    reader::ScopeStack<Scope>& scopes) {
    using Kind = ThreadEvent::Kind;
    bool is_kept = false;
    const auto begin = [&](const ThreadEvent& /*event*/) {
      return Scope{is_kept = WantsTime(event.time_ns)};
    };
    const auto end = [&](Scope scope, const ThreadEvent& /*event*/) {
      is_kept = scope.is_kept;
    };
    if (scopes.Follow(event, begin, end)) return is_kept;
    if (event.kind == Kind::kStepBegin && WantsTime(event.time_ns)) {
      in_step_.insert(tid);
    }
    if (event.kind == Kind::kStepEnd) {
      return in_step_.erase(tid) != 0 || WantsTime(event.time_ns);
    }
    using CommKind = format::CommEvent::Kind;
    // kGap marks missing events of the thread. A kCommEvent describes the MPI
    // or NCCL call whose scope is open, with two exceptions: kPolls sums
    // earlier polling calls that found nothing, and kReached repeats the latest
    // collective.
    const bool belongs_to_scope =
        event.kind == Kind::kGap ||
        (event.kind == Kind::kCommEvent &&
         event.comm_event->kind != CommKind::kPolls &&
         event.comm_event->kind != CommKind::kReached);
    return belongs_to_scope && scopes.depth() != 0 ? scopes.innermost()->is_kept
                                                   : WantsTime(event.time_ns);
  }

  // Converts an id of the job's name table to an id of the current record
  // chunk.
  NameId ToChunkName(NameId name) {
    return name == format::kNoId ? name : chunk_.Intern(names()[name]);
  }

  // Adds a stack frame to the current record chunk, and returns its id. The
  // frame is stored symbolized, so that reading the export needs no binary.
  uint32_t AddChunkFrame(uint32_t caller, NameId function, NameId line) {
    return chunk_.AddFrame({.caller = caller,
                            .function = ToChunkName(function),
                            .line = ToChunkName(line)});
  }

  // Translate, below, converts each NameId that format::ForEachField visits to
  // an id of the current chunk. These overloads do the same for a record's
  // other names, and for its stack frames.
  void TranslateExtras(auto& /*record*/) {}
  void TranslateExtras(format::ApiCall& call) {
    if (call.line == format::kNoId) return;
    call.frame = AddChunkFrame(format::kNoId, call.name, call.line);
  }
  void TranslateExtras(format::PageEvent& event) {
    if (event.function == format::kNoId) return;
    event.frame = AddChunkFrame(format::kNoId, event.function, event.line);
  }
  void TranslateExtras(format::StackSample& sample) { TranslateStack(sample); }
  void TranslateExtras(format::PythonSample& sample) { TranslateStack(sample); }
  void TranslateStack(auto& sample) {
    const std::vector<const format::Frame*> stack = sample.CallStack();
    sample.frame = format::kNoId;
    for (const format::Frame* frame : stack) {
      sample.frame = AddChunkFrame(sample.frame, frame->function, frame->line);
    }
    sample.frames = nullptr;
  }
  void TranslateExtras(format::HwCounterSample& sample) {
    for (auto& [metric, value] : sample.values) metric = ToChunkName(metric);
  }
  void TranslateExtras(format::NcclKernel& kernel) {
    kernel.comm_event.name = ToChunkName(kernel.comm_event.name);
  }

  // Returns the record with the chunk's name ids, and on the export's clock.
  template <typename Record>
  Record Translate(Record record) {
    TranslateExtras(record);
    format::ForEachField(
        record, [this]<typename T>(auto /*field*/, T& value, auto... /*get*/) {
          if constexpr (std::is_same_v<T, NameId>) value = ToChunkName(value);
        });
    if constexpr (format::Timed<Record>) {
      record.span.start_ns = out_.ToExportTime(record.span.start_ns);
    }
    return record;
  }

  // These overloads add a record to the current chunk, if it passes the filter.
  void Add(const format::OpenWork& work) {
    if (work.stream_id.device == format::kNoId ||
        WantsDevice(work.stream_id.device)) {
      open_work_.push_back(work);
    }
  }
  template <typename Record>
  void Add(const Record& record) {
    if constexpr (format::Timed<Record>) {
      if (!WantsTime(record.span.start_ns)) return;
      if constexpr (format::InStream<Record>) {
        if (!WantsDevice(record.stream_id.device)) return;
      } else if constexpr (requires { record.device; } &&
                           !std::is_same_v<Record, format::PageEvent>) {
        if (!WantsDevice(record.device)) return;
      }
      out_.ObserveTime(out_.ToExportTime(record.span.start_ns));
    }
    chunk_.Add(Translate(record));
    if (chunk_.size() > kExportedChunkBytes) FlushRecords();
  }

  // Writes the current record chunk, with the descriptions of all devices.
  void FlushRecords() {
    if (chunk_.records() == 0 && devices_.empty() && open_work_.empty()) return;
    std::vector<format::Device> devices;
    devices.reserve(devices_.size());
    for (const auto& [id, device] : devices_) devices.push_back(device);
    out_.Write(chunk_.Finish(devices));
    chunk_.Clear();
  }

  // Returns `summary` with its recorded intervals clipped to the time filter
  // and shifted to the export's clock, and with the warnings that the filter
  // causes.
  [[nodiscard]] reader::ProcessSummary ApplyFilter(
      reader::ProcessSummary summary) const {
    const int64_t start_ns = process().start_ns;
    absl::c_copy(analysis::FilterCaveats(filter()),
                 std::back_inserter(summary.warnings));
    if (filter().from_ns || filter().to_ns) {
      std::vector<format::Span> spans = std::exchange(summary.intervals, {});
      if (spans.empty()) spans = {{start_ns, summary.recorded_ns}};
      summary.recorded_ns = 0;
      for (const format::Span& span : spans) {
        const int64_t from_ns =
            std::max(span.start_ns - start_ns, filter().from_ns.value_or(0));
        const int64_t to_ns = std::min(span.end_ns() - start_ns,
                                       filter().to_ns.value_or(INT64_MAX));
        if (to_ns <= from_ns) continue;
        summary.intervals.push_back({start_ns + from_ns, to_ns - from_ns});
        summary.recorded_ns += to_ns - from_ns;
      }
    }
    for (format::Span& span : summary.intervals) {
      span.start_ns = out_.ToExportTime(span.start_ns);
    }
    return summary;
  }

  ChunkWriter out_;
  HostWriter host_;
  absl::Status& status_;
  absl::flat_hash_map<uint32_t, reader::ScopeStack<Scope>> scopes_;  // By tid.
  absl::flat_hash_set<uint32_t> in_step_;  // Threads whose open step is kept.
  absl::flat_hash_map<uint32_t, bool> is_gpu_excluded_;  // By GPU index.
  format::RecordChunk chunk_;
  std::vector<format::OpenWork> open_work_;
  std::map<uint32_t, format::Device> devices_;
};

}  // namespace

ExportResult ExportNative(const ExportRequest& request, const Staging& out) {
  ByteFile file(out.path());
  absl::Status status;
  analysis::AnalysisPass pass(request.job, request.filter);
  absl::Status read_status =
      pass.Stream([&](analysis::ProcessContext& context) {
        return std::make_unique<NativeWriter>(context, file, status);
      });
  if (!read_status.ok()) return read_status;
  status.Update(file.Close());
  if (!status.ok()) return status;
  return pass.warnings();
}

}  // namespace gpuprof::output
