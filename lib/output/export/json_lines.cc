// One JSON object for each event, with the keys that docs/export.md lists.
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "analysis/timeline/job_axis.h"
#include "output/export/flat_events.h"
#include "output/export/formats.h"
#include "output/files/byte_file.h"
#include "output/text/json.h"

namespace gpuprof::output {
namespace {

using analysis::Slice;

class JsonLinesWriter final : public analysis::SliceSink {
 public:
  JsonLinesWriter(const std::vector<std::string>& kinds, ByteFile& out)
      : out_(out) {
    for (const char* kind : Slice::kKindNames) {
      wanted_.push_back(kinds.empty() || absl::c_linear_search(kinds, kind));
    }
  }

  void BeginProcess(const analysis::SlicedProcess& process) override {
    process_ = &process;
    events_.BeginProcess();
    of_process_ = json::Object().Add("process", process.index);
    if (process.process.rank) of_process_.Add("rank", *process.process.rank);
    if (process.process.pid != 0) of_process_.Add("pid", process.process.pid);
  }

  void Add(const Slice& slice, analysis::Exchanges exchanges) override {
    const FlatEvent event = events_.Flatten(slice, exchanges);
    if (!wanted_[slice.kind]) return;
    json::Object line = of_process_;
    line.Add("id", event.id)
        .AddText("kind", Slice::kKindNames[slice.kind])
        .Add("start_ns", slice.start_ns);
    const std::pair<const char*, const analysis::Cell&> cells[] = {
        {"duration_ns", event.duration_ns},
        {"last_seen_ns", event.last_seen_ns},
        {"tid", event.tid},
        {"parent", event.parent},
        {"device", event.device},
        {"stream", event.stream},
        {"correlation", event.correlation},
        {"value", event.value},
        {"bytes", event.bytes},
        {"grid", event.grid},
        {"block", event.block},
        {"registers", event.registers}};
    for (const auto& [key, cell] : cells) {
      if (std::holds_alternative<analysis::Missing>(cell)) continue;
      // The only texts are arrays.
      const auto* array = std::get_if<std::string>(&cell);
      line.Add(key, array != nullptr ? *array : json::Of(cell));
    }
    // Most readers round a value to 53 bits.
    if (const auto* integer = std::get_if<analysis::WideInt>(&event.value)) {
      line.Add("integer", analysis::DecimalText(*integer));
    }
    out_.Write(
        absl::StrCat("{", line.members(), ", ", NameOf(slice.name), "}\n"));
  }

 private:
  const std::string& NameOf(format::NameId id) {
    const auto [entry, added] = names_.try_emplace(id);
    if (added) {
      entry->second = json::Object()
                          .AddText("domain", process_->names.DomainOf(id))
                          .AddText("name", process_->names[id])
                          .members();
    }
    return entry->second;
  }

  ByteFile& out_;
  std::vector<bool> wanted_;
  const analysis::SlicedProcess* process_ = nullptr;
  json::Object of_process_;
  FlatEvents events_;
  absl::flat_hash_map<format::NameId, std::string> names_;
};

}  // namespace

Exported ExportJsonLines(const ExportRequest& request, const Staging& out) {
  const absl::StatusOr<analysis::JobAxis> axis =
      analysis::JobAxis::Of(request.job, request.filter);
  if (!axis.ok()) return axis.status();
  ByteFile file(out.path());
  JsonLinesWriter writer(request.kinds, file);
  absl::Status status = axis->Play(writer);
  status.Update(file.Close());
  if (!status.ok()) return status;
  return axis->warnings;
}

}  // namespace gpuprof::output
