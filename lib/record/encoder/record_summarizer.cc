// Summarizes batches of records. GPU work is joined to its launch call by
// correlation id, and the call to the scopes that were open on its thread, by
// the same rules that the reader applies to a full trace.
#include "record/encoder/record_summarizer.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"

namespace gpuprof::recorder {
namespace {

using format::kNoId;
using format::NameId;
using format::Total;

// The most launches, and the most operations without a launch, to remember.
constexpr size_t kMaxLaunches = size_t{1} << 18;
// How long GPU work waits for its launch call. A call's record can come later
// than the work's, if it is in another of CUPTI's buffers.
constexpr int64_t kMaxCallDelayNs = 30'000'000'000;
// A call counts for the scopes that were open at start + min(duration / 2, this
// limit), so that a small error between two clocks cannot move it out of them.
constexpr int64_t kMaxClockErrorNs = 1'000'000;

// Whether an API call with this name can cause GPU work.
bool CanLaunch(absl::string_view name) {
  constexpr absl::string_view kParts[] = {"Launch", "Memcpy", "Memset",
                                          "clEnqueue"};
  return absl::c_any_of(kParts, [name](absl::string_view part) {
    return absl::StrContains(name, part);
  });
}

// Translates the names and stack frames in a batch's records to those of `out`.
struct Translation {
  void Rename(NameId& name) const {
    if (name != kNoId) name = out.Intern(names[name.index()]);
  }

  template <typename Record>
  Record operator()(Record record) {
    format::ForEachField(
        record, [&]<typename T>(auto /*field*/, T& value, auto... /*get*/) {
          if constexpr (std::is_same_v<T, NameId>) Rename(value);
        });
    if constexpr (requires { record.frame; }) {
      record.frame = CopyStack(record.frame);
    }
    if constexpr (requires { record.values; }) {
      for (auto& [metric, value] : record.values) Rename(metric);
    }
    return record;
  }

  // Returns the row in `out` of the batch's frame `innermost`.
  uint32_t CopyStack(uint32_t innermost) {
    if (innermost == kNoId) return kNoId;
    if (frames.empty()) frames = batch.Frames();
    uint32_t row = kNoId;
    for (const format::Frame* frame : format::CallStackOf(frames, innermost)) {
      format::Frame copy = (*this)(*frame);
      copy.caller = row;
      row = out.AddFrame(copy);
    }
    return row;
  }

  const format::RecordChunk& batch;
  absl::Span<const absl::string_view> names;
  format::RecordChunk& out;
  std::vector<format::Frame> frames;  // Those of `batch`, once they are needed.
};

// Copies the records that a summary keeps from `batch` to `out`.
void CopyKeptRecords(const format::RecordChunk& batch,
                     absl::Span<const absl::string_view> names,
                     format::RecordChunk& out) {
  Translation translate = {batch, names, out, {}};
  for (const format::PythonSample& sample : batch.tables().python_samples) {
    if (sample.wall_ns >= format::PythonSample::kMinNsWithTotals) {
      out.Add(translate(sample));
    }
  }
  const auto copy_table =
      [&]<typename Record>(const std::vector<Record>& rows) {
        if constexpr (!format::Timed<Record> ||
                      requires { Record::kKeptWithTotals; }) {
          for (const Record& row : rows) out.Add(translate(row));
        }
      };
  format::ForEachTable(batch.tables(), copy_table);
  for (const format::OpenWork& work : batch.tables().open_work) {
    out.Add(translate(work));
  }
  for (const auto& [index, gpu] : batch.physical_gpus()) out.Describe(gpu);
  for (const format::Sample& sample : batch.samples()) out.Add(sample);
}

}  // namespace

format::ChunkBody RecordSummarizer::Chunk::Finish(
    absl::Span<const format::Device> devices,
    absl::Span<const format::NamedOpenWork> open_work, int64_t last_ns) {
  for (const format::NamedOpenWork& work : open_work) chunk_.Add(work);
  format::ChunkBody body = chunk_.Finish(devices);
  body.bounds.first_ns = std::min({body.bounds.first_ns, first_ns_, last_ns});
  body.bounds.last_ns = last_ns;
  chunk_.Clear();
  scope_names_.clear();
  has_batches_ = false;
  records_ = 0;
  first_ns_ = format::Bounds::kNone;
  return body;
}

format::WorkKind RecordSummarizer::KindOfKernel(absl::string_view name) {
  // A program that generates kernels can have ever new names.
  if (kernel_kinds_.size() > 16384) kernel_kinds_.clear();
  const auto [entry, added] = kernel_kinds_.try_emplace(name);
  if (added) {
    // The demangler's use of the stack grows with the length of the name.
    constexpr size_t kMaxDemangled = 4096;
    const std::unique_ptr<char, decltype(&std::free)> demangled(
        absl::StartsWith(name, "_Z") && name.size() <= kMaxDemangled
            ? abi::__cxa_demangle(entry->first.c_str(), nullptr, nullptr,
                                  nullptr)
            : nullptr,
        std::free);
    entry->second =
        format::IsCommunicationName(demangled ? demangled.get() : name, {})
            ? format::kCommunication
            : format::kCompute;
  }
  return entry->second;
}

void RecordSummarizer::AddCalls(absl::Span<const format::ApiCall> calls,
                                Names names, Sums& sums) {
  std::vector<std::optional<bool>> can_launch(names.size());
  for (const format::ApiCall& call : calls) {
    const format::Span& span = call.span;
    sums.by_name.Add(sums.by_name.RowOf(Total::Kind::kCall, call.name),
                     span.duration_ns);
    std::optional<bool>& launches = can_launch[call.name.index()];
    if (!launches) launches = CanLaunch(names[call.name.index()]);
    if (!*launches || span.correlation == 0) continue;
    const uint32_t path = paths_.PathAt(
        call.tid,
        span.start_ns + std::min(span.duration_ns / 2, kMaxClockErrorNs));
    launches_.try_emplace(launches_.end(), span.correlation, path);
  }
}

bool RecordSummarizer::Attribute(const Unmatched& work, Sums& sums) const {
  const auto launch = launches_.find(work.correlation);
  if (launch == launches_.end()) return false;
  if (launch->second != ScopePaths::kUnknown) {
    Total& total = sums.by_path[launch->second];
    ++total.gpu_ops;
    total.gpu_ns += work.duration_ns;
  }
  return true;
}

void RecordSummarizer::AddWork(const format::RecordTables<std::vector>& tables,
                               Names names, Sums& sums) {
  const auto add = [&](const auto& work, Total::Kind kind, NameId name,
                       format::WorkKind work_kind, uint64_t bytes = 0) {
    const format::Span& span = work.span;
    const uint32_t device = work.stream_id.device;
    sums.by_name.Add(sums.by_name.RowOf(kind, name, kNoId, device),
                     span.duration_ns, bytes);
    sums.work_by_device[device].push_back(
        {span.start_ns, span.end_ns(), work_kind});
    const Unmatched unmatched = {span.correlation, span.duration_ns,
                                 span.end_ns()};
    if (span.correlation != 0 && !Attribute(unmatched, sums) &&
        unmatched_.size() < kMaxLaunches) {
      unmatched_.push_back(unmatched);
    }
  };
  std::vector<std::optional<format::WorkKind>> kinds(names.size());
  for (const format::Kernel& kernel : tables.kernels) {
    std::optional<format::WorkKind>& kind = kinds[kernel.name.index()];
    if (!kind) kind = KindOfKernel(names[kernel.name.index()]);
    add(kernel, Total::Kind::kKernel, kernel.name, *kind);
  }
  for (const format::Copy& copy : tables.copies) {
    add(copy, Total::Kind::kCopy, static_cast<uint32_t>(copy.kind),
        format::WorkKindOf(copy.kind), copy.bytes);
  }
  for (const format::GraphLaunch& graph : tables.graphs) {
    add(graph, Total::Kind::kGraph, 0, format::kGraph);
  }
}

uint32_t RecordSummarizer::RowOfPath(
    uint32_t path, format::TotalsTable& totals,
    format::TotalsTable::NameMap rename) const {
  if (path == ScopePaths::kRoot) return kNoId;
  const uint32_t parent = RowOfPath(paths_[path].parent, totals, rename);
  return totals.RowOf(Total::Kind::kScope, rename(paths_[path].name), parent);
}

void RecordSummarizer::AddPaths(const Sums& sums, format::TotalsTable& totals,
                                format::TotalsTable::NameMap rename) const {
  for (const auto& [path, launched] : sums.by_path) {
    uint32_t row = path == ScopePaths::kRoot
                       ? totals.RowOf(Total::Kind::kOutsideScopes, 0)
                       : RowOfPath(path, totals, rename);
    for (; row != kNoId; row = totals[row].parent) {
      totals[row].gpu_ops += launched.gpu_ops;
      totals[row].gpu_ns += launched.gpu_ns;
    }
  }
}

void RecordSummarizer::Add(const format::RecordChunk& batch,
                           absl::Span<Chunk* const> chunks) {
  const std::vector<absl::string_view> names = batch.Names();
  Sums sums;
  AddCalls(batch.tables().calls, names, sums);
  std::erase_if(unmatched_, [&](const Unmatched& work) {
    return Attribute(work, sums) ||
           work.end_ns < batch.bounds().last_ns - kMaxCallDelayNs;
  });
  AddWork(batch.tables(), names, sums);
  while (launches_.size() > kMaxLaunches) launches_.erase(launches_.begin());
  for (const auto& [device, work] : sums.work_by_device) {
    const GpuBusyTimes::Times change = devices_[device].Add(work);
    for (uint32_t kinds = 0; kinds < change.size(); ++kinds) {
      if (change[kinds] == 0) continue;
      sums.by_name[sums.by_name.RowOf(Total::Kind::kGpuTime, kinds, kNoId,
                                      device)]
          .gpu_ns = change[kinds];
    }
  }

  if (all_sums_ != nullptr) AddPaths(sums, *all_sums_, std::identity());
  for (Chunk* chunk : chunks) {
    format::RecordChunk& out = chunk->chunk_;
    format::TotalsTable& totals = out.totals();
    totals.Merge(sums.by_name,
                 [&](NameId name) { return out.Intern(names[name.index()]); });
    AddPaths(sums, totals, [&](NameId scope) {
      const uint32_t id = scope.index();
      const auto [entry, added] = chunk->scope_names_.try_emplace(id);
      if (added) {
        const std::optional<format::Label> label = names_.LabelOf(id);
        entry->second = label ? out.AddName(names_.Text(id), *label)
                              : out.Intern(names_.Text(id));
      }
      return entry->second;
    });
    CopyKeptRecords(batch, names, out);
    chunk->has_batches_ = true;
    chunk->records_ += batch.records();
    chunk->first_ns_ = std::min(chunk->first_ns_, batch.bounds().first_ns);
  }
}

}  // namespace gpuprof::recorder
