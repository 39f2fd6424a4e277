// Exports JSON Lines: one object per event, with the keys that docs/export.md
// lists. Events are written as they are read, so they are not in time order.
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "analysis/timeline/job_axis.h"
#include "output/export/flat_events.h"
#include "output/export/formats.h"
#include "output/export/slice_args.h"
#include "output/files/byte_file.h"
#include "output/text/json.h"

namespace gpuprof::output {
namespace {

using analysis::Slice;

// Writes a line for each slice (a timeline event; see
// analysis/timeline/slice.h) whose kind is in `kinds`, or for every slice if
// `kinds` is empty.
class JsonLinesWriter final : public analysis::SliceSink {
 public:
  JsonLinesWriter(const std::vector<std::string>& kinds, ByteFile& out)
      : out_(out), is_selected_(SelectKinds(kinds)) {}

  void BeginProcess(const analysis::SlicedProcess& process) override {
    process_ = &process;
    flattener_.BeginProcess();
  }

  void Add(const Slice& slice, analysis::CommEvents comm_events) override {
    // Flatten every slice, so that the ids do not depend on the selected kinds.
    const FlatEvent event = flattener_.Flatten(slice, comm_events);
    if (!is_selected_[slice.kind]) return;
    const format::Process& process = process_->process;
    line_.Add("process", process_->index);
    if (process.rank) line_.Add("rank", *process.rank);
    if (process.pid != 0) line_.Add("pid", process.pid);
    line_.Add("id", event.id)
        .Add("kind", Slice::kKindNames[slice.kind])
        .Add("start_ns", slice.start_ns);
    const std::pair<absl::string_view, std::optional<int64_t>> cells[] = {
        {"duration_ns", event.duration_ns},
        {"last_seen_ns", event.last_seen_ns},
        {"tid", event.tid},
        {"parent", event.parent},
        {"device", event.device},
        {"stream", event.stream},
        {"correlation", event.correlation},
        {"bytes", event.comm_bytes}};
    for (const auto& [key, cell] : cells) {
      if (cell) line_.Add(key, *cell);
    }
    ForEachArg<ArgFormat::kFlat>(
        slice, [this](auto key, auto value) { line_.Add(key, value); });
    // "value" may be an integer or a real, so most readers parse it as a
    // double, which has only 53 bits. "integer" repeats an integer value
    // exactly.
    if (const auto* integer = std::get_if<int64_t>(&slice.detail)) {
      line_.Add("integer", *integer);
    }
    if (!slice.arguments.empty()) {
      // As text, so that all lines have one schema whatever the keys are.
      line_.Add("arguments", NamedArgsAsJson(slice, process_->names).text);
    }
    const auto [domain, added] = domains_.try_emplace(slice.name);
    if (added) domain->second = process_->names.DomainOf(slice.name);
    line_.Add("domain", domain->second)
        .Add("name", process_->names[slice.name]);
    out_.Write(line_.Finish().text);
    out_.Write("\n");
  }

 private:
  ByteFile& out_;
  std::vector<bool> is_selected_;  // Indexed by Slice::Kind.
  const analysis::SlicedProcess* process_ = nullptr;
  json::Object line_;  // Reused for every line.
  EventFlattener flattener_;
  absl::flat_hash_map<format::NameId, std::string> domains_;  // A cache.
};

}  // namespace

ExportResult ExportJsonLines(const ExportRequest& request, const Staging& out) {
  return ExportFlatEvents<JsonLinesWriter>(request, out);
}

}  // namespace gpuprof::output
