// gpuprof's own format, from all that the event model tells.
#include <algorithm>
#include <map>

#include "absl/container/flat_hash_set.h"
#include "analysis/framework/analyzer.h"
#include "analysis/telemetry/physical_gpus.h"
#include "analysis/warnings/warnings.h"
#include "common/format/record_chunk.h"
#include "output/export/formats.h"
#include "output/export/native_host.h"
#include "reader/native/original.h"

namespace gpuprof::output {
namespace {

using format::NameId;
using reader::RangeChange;
using reader::ThreadEvent;

class NativeWriter final : public analysis::Analyzer {
 public:
  NativeWriter(analysis::ProcessContext& reading, ByteFile& file,
               absl::Status& status)
      : Analyzer(reading),
        out_(reading.process(), reading.clock(), file),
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
    std::vector<bool>& wanted = wanted_scopes_[tid];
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
  void OnOpenWork(const format::OpenWork& work) override {
    if (work.place.device != format::kNoId && !WantsDevice(work.place.device)) {
      return;
    }
    open_work_.push_back(work);
  }
  void OnSync(const format::Sync& sync) override { Add(sync); }
  void OnAllocation(const format::Allocation& allocation) override {
    Add(allocation);
  }
  void OnPageEvent(const format::PageEvent& event) override { Add(event); }
  void OnOverhead(const format::Overhead& overhead) override { Add(overhead); }
  void OnStackSample(const format::StackSample& sample) override {
    Add(sample);
  }
  void OnOsCall(const format::OsCall& call) override { Add(call); }
  void OnHwCounterSample(const format::HwCounterSample& measurement) override {
    if (WantsDevice(measurement.device)) Add(measurement);
  }
  void OnStall(const format::Stall& stall) override {
    if (WantsDevice(stall.device)) Add(stall);
  }
  void OnPhysicalGpu(const format::PhysicalGpu& board) override {
    gpu_.Describe(board);
    unwanted_boards_[board.index] = !analysis::WantsBoard(filter(), board);
  }
  void OnSample(const format::Sample& sample) override {
    if (!unwanted_boards_[sample.board]) Add(sample);
  }
  void OnContext(const format::Context& context) override { gpu_.Add(context); }
  void OnStream(const format::Stream& stream) override { gpu_.Add(stream); }
  void OnStreamName(const format::StreamName& name) override {
    gpu_.Add(format::StreamName{name.stream, InChunk(name.name)});
  }

  // It stands in the chunk of its kernel, or in one before.
  void OnNcclKernel(const reader::NcclKernel& kernel) override {
    if (!WantsTime(kernel.span.start_ns) || !WantsDevice(kernel.device)) return;
    nccl_kernels_.push_back(kernel);
    nccl_kernels_.back().span.start_ns = out_.Shifted(kernel.span.start_ns);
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
    for (format::OpenWork work : open_work_) {
      work.span.start_ns = out_.Shifted(work.span.start_ns);
      work.kernel = InChunk(work.kernel);
      work.scope = InChunk(work.scope);
      gpu_.Add(work);
    }
    FlushGpu();
    out_.set_losses(summary.losses);
    host_.Finish(reader::native::OriginalOf(Cut(summary)).SerializeAsString());
    status_.Update(out_.status());
  }

  void Merge(Analyzer& /*later*/) override {}

 private:
  // `scopes` says that of each open one.
  bool IsWanted(uint32_t tid, const ThreadEvent& event,
                std::vector<bool>& scopes) {
    using Kind = ThreadEvent::Kind;
    if (event.begins_scope()) {
      scopes.push_back(WantsTime(event.time_ns));
      return scopes.back();
    }
    if (event.kind == Kind::kStepBegin && WantsTime(event.time_ns)) {
      in_step_.insert(tid);
    }
    if (event.kind == Kind::kStepEnd) {
      return in_step_.erase(tid) != 0 || WantsTime(event.time_ns);
    }
    const bool ends = event.kind <= Kind::kScopeLost;
    const bool of_scope =
        ends || event.kind == Kind::kGap ||
        (event.kind == Kind::kCommEvent &&
         event.exchange->kind < format::CommEvent::Kind::kPolls);
    if (!of_scope || scopes.empty()) return !ends && WantsTime(event.time_ns);
    const bool wanted = scopes.back();
    if (ends) scopes.pop_back();
    return wanted;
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

  // These give a record the chunk's ids, but for that of its `name`.
  void Translate(auto& /*record*/) {}
  void Translate(format::ApiCall& call) {
    if (call.line == format::kNoId) return;
    call.frame = FrameInChunk(format::kNoId, call.name, call.line);
  }
  void Translate(format::PageEvent& event) {
    if (event.function == format::kNoId) return;
    event.frame = FrameInChunk(format::kNoId, event.function, event.line);
  }
  void Translate(format::StackSample& sample) {
    sample.thread_name = InChunk(sample.thread_name);
    const std::vector<const format::Frame*> stack = sample.Inwards();
    sample.frame = format::kNoId;
    for (const format::Frame* frame : stack) {
      sample.frame = FrameInChunk(sample.frame, frame->function, frame->line);
    }
  }
  void Translate(format::HwCounterSample& measurement) {
    measurement.kernel = InChunk(measurement.kernel);
    for (auto& [metric, value] : measurement.values) metric = InChunk(metric);
  }
  void Translate(format::Stall& stall) {
    for (NameId* name : {&stall.kernel, &stall.line, &stall.reason}) {
      *name = InChunk(*name);
    }
  }

  template <typename Record>
  void Add(Record record) {
    if (!WantsTime(record.span.start_ns)) return;
    if constexpr (requires { record.place; }) {
      if (!WantsDevice(record.place.device)) return;
    }
    Translate(record);
    if constexpr (requires { record.name; }) record.name = InChunk(record.name);
    record.span.start_ns = out_.Shifted(record.span.start_ns);
    out_.NoteTime(record.span.start_ns);
    gpu_.Add(record);
    if (gpu_.size() > kExportedChunkBytes) FlushGpu();
  }

  format::Message EncodeNcclKernels(format::Bounds& bounds) {
    proto::NcclKernels table;
    std::vector<format::CommEvent> exchanges;
    format::Span last;
    for (const reader::NcclKernel& kernel : std::exchange(nccl_kernels_, {})) {
      table.mutable_spans()->add_start_delta(kernel.span.start_ns -
                                             last.start_ns);
      table.mutable_spans()->add_duration(kernel.span.duration_ns);
      table.mutable_spans()->add_correlation_delta(kernel.span.correlation -
                                                   last.correlation);
      table.add_device(kernel.device);
      exchanges.push_back(kernel.exchange);
      last = kernel.span;
      bounds.first_ns = std::min(bounds.first_ns, last.start_ns);
    }
    const format::Message encoded = format::Encode(
        exchanges, [this](NameId name) { return InChunk(name); });
    return format::Message().Bytes(
        proto::GpuEvents::kNcclKernelsFieldNumber,
        table.SerializeAsString() +
            format::Message()
                .Bytes(proto::NcclKernels::kExchangesFieldNumber,
                       encoded.bytes())
                .bytes());
  }

  void FlushGpu() {
    if (gpu_.records() == 0 && devices_.empty() && open_work_.empty()) return;
    std::vector<format::Device> devices;
    devices.reserve(devices_.size());
    for (const auto& [id, device] : devices_) devices.push_back(device);
    format::Bounds bounds;
    const format::Message nccl_kernels = EncodeNcclKernels(bounds);
    format::ChunkBody body = gpu_.Finish(devices);
    body.bounds.first_ns = std::min(body.bounds.first_ns, bounds.first_ns);
    body.events.Append(nccl_kernels);
    out_.Write(body);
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
  absl::flat_hash_map<uint32_t, std::vector<bool>> wanted_scopes_;
  absl::flat_hash_set<uint32_t> in_step_;
  absl::flat_hash_map<uint32_t, bool> unwanted_boards_;
  format::RecordChunk gpu_;
  std::vector<reader::NcclKernel> nccl_kernels_;
  std::vector<format::OpenWork> open_work_;
  std::map<uint32_t, format::Device> devices_;
};

}  // namespace

Exported ExportNative(const ExportRequest& request, const Staging& out) {
  ByteFile file(out.path());
  absl::Status status;
  reader::JobRequest job = request.job;
  job.threads = 1;
  const absl::StatusOr<analysis::AnalysisPass> heard =
      analysis::AnalysisPass::Of(
          job, request.filter,
          [&](analysis::ProcessContext& reading) {
            analysis::AnalysisPass::Listeners listeners;
            listeners.push_back(
                std::make_unique<NativeWriter>(reading, file, status));
            return listeners;
          },
          analysis::AnalysisPass::kForgetEach);
  if (!heard.ok()) return heard.status();
  status.Update(file.Close());
  if (!status.ok()) return status;
  return heard->warnings;
}

}  // namespace gpuprof::output
