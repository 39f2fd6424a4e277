#include "reader/import/nvprof/gpu_trace.h"

#include <cstdlib>
#include <memory>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "reader/import/nvprof/text_rows.h"
#include "reader/io/read_ahead.h"
#include "reader/import/text/spellings.h"

namespace gpuprof::reader::nvprof {
namespace {

constexpr absl::string_view kResult = "= Profiling result:";

class OutputReader {
 public:
  explicit OutputReader(const Opening& opening) : opening_(opening) {}

  ProcessSources Read() && {
    ReadAhead input(opening_);
    input.ForEachLine([this](absl::string_view line) { Take(line); });
    if (rows_ != nullptr) rows_->trace().summary.damage.Update(input.status());
    FinishTable();
    if (!failure_.ok()) return failure_;
    if (sources_.empty()) {
      return absl::InvalidArgumentError(
          "it is nvprof's output, but no GPU trace; run nvprof with "
          "--print-gpu-trace, or with -o FILE");
    }
    return std::move(sources_);
  }

 private:
  void Take(absl::string_view line) {
    if (absl::StrContains(line, kResult)) {
      FinishTable();
      const absl::string_view marked = absl::StripPrefix(line, "==");
      pid_ = IntegerIn(marked.substr(0, marked.find('='))).value_or(0);
    } else if (std::optional<TextTable> table = TextTable::FromHeader(line)) {
      FinishTable();
      rows_ = std::make_unique<TextRows>(*std::move(table), opening_.names);
      rows_->trace().summary.process.pid = pid_;
    } else if (rows_ != nullptr) {
      rows_->Take(line);
    }
  }

  void FinishTable() {
    if (rows_ == nullptr) return;
    absl::StatusOr<std::unique_ptr<loaded::Trace>> trace =
        std::exchange(rows_, nullptr)->Finish();
    failure_.Update(trace.status());
    if (trace.ok()) {
      sources_.push_back(loaded::SourceOf(*std::move(trace), opening_));
    }
  }

  const Opening& opening_;
  uint32_t pid_ = 0;
  std::unique_ptr<TextRows> rows_;
  std::vector<ProcessSource> sources_;
  absl::Status failure_;
};

}  // namespace

bool MayBeOutput(const std::string& /*path*/, absl::string_view start) {
  if (absl::StrContains(start, kResult)) return true;
  const std::vector<absl::string_view> lines =
      absl::StrSplit(start, absl::ByAnyChar("\r\n"));
  return absl::c_any_of(lines, [](absl::string_view line) {
    const std::optional<TextTable> table = TextTable::FromHeader(line);
    return table && table->Has("Stream");
  });
}

ProcessSources OpenOutput(const Opening& opening) {
  return OutputReader(opening).Read();
}

}  // namespace gpuprof::reader::nvprof
