// gpuprof's own format, from all that the event model tells.
#include <algorithm>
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

class NativeWriter final : public analysis::Analyzer {
 public:
  NativeWriter(analysis::ProcessContext& context, ByteFile& file,
               absl::Status& status)
      : Analyzer(context),
        out_(context.process(), context.clock(), file),
        host_(names(), out_),
        status_(status) {}

  void OnThreadName(uint32_t tid, absl::string_view name) override {
    host_.Name(tid, name);
  }
  void OnDevice(const format::Device& device) override {
    devices_[device.id] = device;
  }

  void OnThreadEvents(uint32_t tid,
                      absl::Span<const ThreadEvent> events) override {
    reader::ScopeStack<Scope>& wanted = wanted_scopes_[tid];
    for (const ThreadEvent& event : events) {
      if (IsWanted(tid, event, wanted)) host_.Add(tid, event);
    }
  }

  void OnRange(const format::Range& range, RangeChange change) override {
    if (WantsTime(range.begin_ns)) host_.Add(range, change);
  }
  void OnOpenMp(const format::Range& range, RangeChange change) override {
    if (WantsTime(range.begin_ns)) host_.AddOpenMp(range, change);
  }
  void OnBreak() override { host_.Break(); }

  void OnApiCall(const format::ApiCall& call,
                 absl::Span<const reader::LaunchedWork> /*launched*/) override {
    Add(call);
  }
  void OnGpuWork(const reader::GpuWork& work) override {
    if (work.kernel != nullptr) Add(*work.kernel);
    if (work.copy != nullptr) Add(*work.copy);
    if (work.graph != nullptr) Add(*work.graph);
  }
#define GPUPROF_X(Record, ...) \
  void On##Record(const format::Record& record) override { Add(record); }
  GPUPROF_OTHER_RECORDS(GPUPROF_X)
#undef GPUPROF_X

  void OnPhysicalGpu(const format::PhysicalGpu& board) override {
    gpu_.Describe(board);
    unwanted_boards_[board.index] = !analysis::WantsBoard(filter(), board);
  }
  void OnSample(const format::Sample& sample) override {
    if (!unwanted_boards_[sample.board]) Add(sample);
  }

  void OnTotals(absl::Span<const format::Total> totals,
                int64_t time_ns) override {
    if (!WantsTime(time_ns)) return;
    format::ChunkNames chunk;
    NameMap in_chunk(names());
    std::vector<format::Total> rows(totals.begin(), totals.end());
    for (format::Total& row : rows) {
      using Kind = format::Total::Kind;
      if (row.kind != Kind::kCopy && row.kind != Kind::kCommEvent &&
          row.kind != Kind::kUnknown) {
        row.name = in_chunk.Of(row.name, chunk, row.of_openmp);
      }
      if (row.exchange.name != format::kNoId) {
        row.exchange.name = in_chunk.Of(row.exchange.name, chunk);
      }
    }
    const format::Message encoded =
        format::TotalsTable(std::move(rows)).Encode([](NameId name) {
          return name;
        });
    out_.Write({format::Content::kGpu,
                {out_.Shifted(time_ns), out_.Shifted(time_ns)},
                chunk.fields(),
                format::Message().Bytes(proto::GpuEvents::kTotalsFieldNumber,
                                        encoded.bytes())});
  }

  void EndProcess(const reader::ProcessSummary& summary) override {
    // Provisional rows count only in the last GPU chunk.
    for (const format::OpenWork& work : open_work_) gpu_.Add(Translated(work));
    FlushGpu();
    out_.set_losses(summary.losses);
    host_.Finish(reader::native::OriginalOf(Cut(summary)).SerializeAsString());
    status_.Update(out_.status());
  }

 private:
  struct Scope {
    bool wanted;  // Whether it began within the time filter.
  };

  bool IsWanted(uint32_t tid, const ThreadEvent& event,
                reader::ScopeStack<Scope>& scopes) {
    using Kind = ThreadEvent::Kind;
    bool wanted = false;
    const auto begin = [&](const ThreadEvent& /*event*/) {
      return Scope{wanted = WantsTime(event.time_ns)};
    };
    const auto end = [&](Scope scope, const ThreadEvent& /*event*/) {
      wanted = scope.wanted;
    };
    if (scopes.Follow(event, begin, end)) return wanted;
    if (event.kind == Kind::kStepBegin && WantsTime(event.time_ns)) {
      in_step_.insert(tid);
    }
    if (event.kind == Kind::kStepEnd) {
      return in_step_.erase(tid) != 0 || WantsTime(event.time_ns);
    }
    using CommKind = format::CommEvent::Kind;
    const bool belongs_to_scope = event.kind == Kind::kGap ||
                                  (event.kind == Kind::kCommEvent &&
                                   event.exchange->kind != CommKind::kPolls &&
                                   event.exchange->kind != CommKind::kReached);
    return belongs_to_scope && scopes.depth() != 0 ? scopes.innermost()->wanted
                                                   : WantsTime(event.time_ns);
  }

  NameId InChunk(NameId name) {
    return name == format::kNoId ? name : gpu_.Intern(names()[name]);
  }

  // With its function and line, so that the export needs no binary.
  uint32_t FrameInChunk(uint32_t caller, NameId function, NameId line) {
    return gpu_.AddFrame({.caller = caller,
                          .function = InChunk(function),
                          .line = InChunk(line)});
  }

  // These overloads translate what a record holds besides its declared fields.
  void TranslateRest(auto& /*record*/) {}
  void TranslateRest(format::ApiCall& call) {
    if (call.line == format::kNoId) return;
    call.frame = FrameInChunk(format::kNoId, call.name, call.line);
  }
  void TranslateRest(format::PageEvent& event) {
    if (event.function == format::kNoId) return;
    event.frame = FrameInChunk(format::kNoId, event.function, event.line);
  }
  void TranslateRest(format::StackSample& sample) {
    const std::vector<const format::Frame*> stack = sample.Inwards();
    sample.frame = format::kNoId;
    for (const format::Frame* frame : stack) {
      sample.frame = FrameInChunk(sample.frame, frame->function, frame->line);
    }
    sample.frames = nullptr;
  }
  void TranslateRest(format::HwCounterSample& sample) {
    for (auto& [metric, value] : sample.values) metric = InChunk(metric);
  }
  void TranslateRest(format::NcclKernel& kernel) {
    kernel.exchange.name = InChunk(kernel.exchange.name);
  }

  // Returns the record with the chunk's name ids, and on the export's clock.
  template <typename Record>
  Record Translated(Record record) {
    TranslateRest(record);
    format::ForEachField(
        record,
        [this]<typename Value>(auto /*field*/, Value& value, auto... /*get*/) {
          if constexpr (std::is_same_v<Value, NameId>) value = InChunk(value);
        });
    if constexpr (format::Timed<Record>) {
      record.span.start_ns = out_.Shifted(record.span.start_ns);
    }
    return record;
  }

  void Add(const format::OpenWork& work) {
    if (work.place.device == format::kNoId || WantsDevice(work.place.device)) {
      open_work_.push_back(work);
    }
  }
  template <typename Record>
  void Add(const Record& record) {
    if constexpr (format::Timed<Record>) {
      if (!WantsTime(record.span.start_ns)) return;
      if constexpr (format::InStream<Record>) {
        if (!WantsDevice(record.place.device)) return;
      } else if constexpr (requires { record.device; } &&
                           !std::is_same_v<Record, format::PageEvent>) {
        if (!WantsDevice(record.device)) return;
      }
      out_.NoteTime(out_.Shifted(record.span.start_ns));
    }
    gpu_.Add(Translated(record));
    if (gpu_.size() > kExportedChunkBytes) FlushGpu();
  }

  void FlushGpu() {
    if (gpu_.records() == 0 && devices_.empty() && open_work_.empty()) return;
    std::vector<format::Device> devices;
    devices.reserve(devices_.size());
    for (const auto& [id, device] : devices_) devices.push_back(device);
    out_.Write(gpu_.Finish(devices));
    gpu_.Clear();
  }

  [[nodiscard]] reader::ProcessSummary Cut(
      reader::ProcessSummary summary) const {
    const int64_t start_ns = process().start_ns;
    absl::c_copy(analysis::CaveatsOfCut(filter()),
                 std::back_inserter(summary.caveats));
    if (filter().from_ns || filter().to_ns) {
      std::vector<format::Span> whole = std::exchange(summary.stretches, {});
      if (whole.empty()) whole = {{start_ns, summary.recorded_ns}};
      summary.recorded_ns = 0;
      for (const format::Span& stretch : whole) {
        const int64_t from_ns =
            std::max(stretch.start_ns - start_ns, filter().from_ns.value_or(0));
        const int64_t to_ns = std::min(stretch.end_ns() - start_ns,
                                       filter().to_ns.value_or(INT64_MAX));
        if (to_ns <= from_ns) continue;
        summary.stretches.push_back({start_ns + from_ns, to_ns - from_ns});
        summary.recorded_ns += to_ns - from_ns;
      }
    }
    for (format::Span& stretch : summary.stretches) {
      stretch.start_ns = out_.Shifted(stretch.start_ns);
    }
    return summary;
  }

  ChunkWriter out_;
  HostWriter host_;
  absl::Status& status_;
  absl::flat_hash_map<uint32_t, reader::ScopeStack<Scope>> wanted_scopes_;
  absl::flat_hash_set<uint32_t> in_step_;
  absl::flat_hash_map<uint32_t, bool> unwanted_boards_;
  format::RecordChunk gpu_;
  std::vector<format::OpenWork> open_work_;
  std::map<uint32_t, format::Device> devices_;
};

}  // namespace

Exported ExportNative(const ExportRequest& request, const Staging& out) {
  ByteFile file(out.path());
  absl::Status status;
  analysis::AnalysisPass pass(request.job, request.filter);
  absl::Status read = pass.Stream([&](analysis::ProcessContext& context) {
    return std::make_unique<NativeWriter>(context, file, status);
  });
  if (!read.ok()) return read;
  status.Update(file.Close());
  if (!status.ok()) return status;
  return pass.warnings();
}

}  // namespace gpuprof::output
