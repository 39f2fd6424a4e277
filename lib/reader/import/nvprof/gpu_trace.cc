// Imports the text output of `nvprof --print-gpu-trace`. This file finds the
// tables among the other lines of the output, and makes one process of each.
#include "reader/import/nvprof/gpu_trace.h"

#include <memory>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "reader/import/nvprof/trace_builder.h"
#include "reader/import/text/parse.h"
#include "reader/io/read_ahead.h"

namespace gpuprof::reader::nvprof {
namespace {

// The line "==PID== Profiling result:" precedes each table.
constexpr absl::string_view kResultMarker = "= Profiling result:";

// Finds the tables in the file, and passes each one's lines to a TraceBuilder.
class OutputReader {
 public:
  explicit OutputReader(const OpenContext& opening) : opening_(opening) {}

  ProcessSources Read() && {
    ReadAhead input(opening_);
    input.ForEachLine([this](absl::string_view line) { ParseLine(line); });
    if (builder_ != nullptr) {
      builder_->trace().summary.damage.Update(input.status());
    }
    FinishTable();
    if (!status_.ok()) return status_;
    if (sources_.empty()) {
      return absl::InvalidArgumentError(
          "it is nvprof output without a GPU trace; run nvprof with "
          "--print-gpu-trace, or with -o FILE");
    }
    return std::move(sources_);
  }

 private:
  void ParseLine(absl::string_view line) {
    if (absl::StrContains(line, kResultMarker)) {
      FinishTable();
      const absl::string_view rest = absl::StripPrefix(line, "==");
      pid_ = ParseInteger(rest.substr(0, rest.find('='))).value_or(0);
    } else if (std::optional<TextTable> table = TextTable::FromHeader(line)) {
      FinishTable();
      builder_ =
          std::make_unique<TraceBuilder>(*std::move(table), opening_.names);
      builder_->trace().summary.process.pid = pid_;
    } else if (builder_ != nullptr) {
      builder_->ParseLine(line);
    }
  }

  void FinishTable() {
    if (builder_ == nullptr) return;
    absl::StatusOr<std::unique_ptr<in_memory::Trace>> trace =
        std::exchange(builder_, nullptr)->Finish();
    status_.Update(trace.status());
    if (trace.ok()) {
      sources_.push_back(in_memory::MakeSource(*std::move(trace), opening_));
    }
  }

  const OpenContext& opening_;
  uint32_t pid_ = 0;
  std::unique_ptr<TraceBuilder> builder_;  // For the current table, or null.
  std::vector<ProcessSource> sources_;
  absl::Status status_;
};

}  // namespace

bool MayBeOutput(const std::string& /*path*/, absl::string_view start) {
  if (absl::StrContains(start, kResultMarker)) return true;
  const auto lines = absl::StrSplit(start, absl::ByAnyChar("\r\n"));
  return absl::c_any_of(lines, [](absl::string_view line) {
    const std::optional<TextTable> table = TextTable::FromHeader(line);
    return table && table->Has("Stream");
  });
}

ProcessSources OpenOutput(const OpenContext& opening) {
  return OutputReader(opening).Read();
}

}  // namespace gpuprof::reader::nvprof
