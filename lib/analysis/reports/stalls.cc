// The reports on warp stalls, from the program counter samples of --sample-pc.
// A row of `stalls` is one kernel and stall reason, with its count of samples.
// A row of `stalls-lines` is one kernel, reason and source line.
#include <map>

#include "analysis/reports/all.h"
#include "analysis/util/name_pair.h"
#include "common/format/probes.h"

namespace gpuprof::analysis {
namespace {

// Explains one of CUPTI's stall reasons. Returns "" for an unknown reason.
absl::string_view MeaningOfStall(absl::string_view reason) {
  constexpr std::pair<absl::string_view, absl::string_view> kMeanings[] = {
      {"selected", "running"},
      {"not_selected", "ready, while another warp ran"},
      {"long_scoreboard", "a load from global or local memory"},
      {"short_scoreboard", "shared memory, or special math"},
      {"lg_throttle", "too many global loads and stores"},
      {"mio_throttle", "too many shared-memory operations"},
      {"tex_throttle", "too many texture operations"},
      {"math_pipe_throttle", "a busy arithmetic unit"},
      {"barrier", "the block's other warps, at a barrier"},
      {"membar", "a memory fence"},
      {"wait", "a fixed-latency instruction"},
      {"no_instructions", "an instruction fetch"},
      {"imc_miss", "constant memory"},
      {"branch_resolving", "a branch"},
      {"drain", "pending stores, before exiting"},
      {"sleeping", "asleep"}};
  for (const auto& [known, meaning] : kMeanings) {
    if (reason == known) return meaning;
  }
  return "";
}

// The report `stalls`, or with kByLine `stalls-lines`.
template <bool kByLine>
class WarpStalls final : public Report {
 public:
  using Report::Report;

  void OnStall(const format::Stall& stall) override {
    if (!WantsTime(stall.span.start_ns) || !WantsDevice(stall.device)) return;
    counts_[{{stall.kernel, stall.reason},
             {kByLine ? stall.line : format::kNoId}}] += stall.samples;
  }

  void Merge(WarpStalls& later) { AddByKey(counts_, later.counts_); }
  void Serialize(reader::Archive& archive) override { archive(counts_); }

  Table Finish() override {
    Table table = {
        .title =
            kByLine ? "Warp stalls by source line" : "Warp stalls by reason",
        .columns = {{"samples", Unit::kCount, "Samples"},
                    {"kernel_share", Unit::kShare, "Of kernel"},
                    {"reason", Unit::kText, "Reason"},
                    {"meaning", Unit::kText, kByLine ? "" : "Meaning"},
                    {"name", Unit::kKernelName, "Kernel"}}};
    if (kByLine) table.columns.push_back({"line", Unit::kText, "Line"});
    std::map<format::NameId, uint64_t> by_kernel;
    for (const auto& [key, count] : counts_) {
      by_kernel[key.first.first] += count;
    }
    for (const auto& [key, count] : counts_) {
      const auto [kernel, reason] = key.first;
      table.rows.push_back(
          {Number(count), Ratio(count, by_kernel[kernel]), names()[reason],
           TextIfAny(std::string(MeaningOfStall(names()[reason]))),
           names()[kernel], NameIfAny(names(), key.second.first)});
      // Drops the line for `stalls`.
      table.rows.back().resize(table.columns.size());
      if (kByLine && key.second == NamePair()) {
        table.notes = {"For source lines, compile with nvcc -lineinfo."};
      }
    }
    table.SortBy("samples");
    table.PrependShareOf("samples", "Of all");
    return table;
  }

 private:
  // By {kernel, reason} and {line}. The line is kNoId unless kByLine.
  std::map<std::pair<NamePair, NamePair>, uint64_t> counts_;
};

}  // namespace

const ReportKind kStalls = {"stalls", "what each kernel's warps waited for",
                            FactoryOf<WarpStalls<false>>()};
const ReportKind kStallsLines = {"stalls-lines", "warp stalls by source line",
                                 FactoryOf<WarpStalls<true>>()};

}  // namespace gpuprof::analysis
