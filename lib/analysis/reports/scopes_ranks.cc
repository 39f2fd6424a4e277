// The report `scopes-ranks`: how evenly each scope's time is spread over the
// ranks. A row is one scope, with the least, mean and largest of three sums
// that ScopeLoads takes on each rank: the scope's total time, its work (that
// time without waiting), and the GPU work that it launched.
#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "analysis/reports/all.h"
#include "analysis/trackers/scope_loads.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

// The minimum, mean and maximum of one duration over the ranks. A rank that is
// not added counts as zero.
class RankSpread {
 public:
  void Add(uint32_t rank, WideInt ns) {
    min_ns_ = count_++ == 0 ? ns : std::min(min_ns_, ns);
    sum_ns_ += ns;
    if (ns > max_ns_ || (ns == max_ns_ && rank < max_rank_)) {
      max_ns_ = ns;
      max_rank_ = rank;
    }
  }

  [[nodiscard]] uint64_t count() const { return count_; }
  [[nodiscard]] WideInt max_ns() const { return max_ns_; }
  [[nodiscard]] uint32_t max_rank() const { return max_rank_; }
  // How far the largest time is above the mean of a job of `ranks` ranks.
  [[nodiscard]] WideInt ExtraNs(uint64_t ranks) const {
    return max_ns_ - sum_ns_ / ranks;
  }
  // Returns the least, mean and largest time, the rank of the largest, and
  // largest / mean.
  [[nodiscard]] Row Cells(uint64_t ranks) const {
    return {count_ < ranks ? WideInt{0} : min_ns_, sum_ns_ / ranks, max_ns_,
            NumberIf(max_ns_ > 0, max_rank_), Ratio(max_ns_ * ranks, sum_ns_)};
  }

 private:
  uint64_t count_ = 0;
  WideInt min_ns_ = 0;
  WideInt sum_ns_ = 0;
  WideInt max_ns_ = 0;
  uint32_t max_rank_ = UINT32_MAX;
};

// One scope's total time, work and GPU time, each summarized over the ranks.
struct ScopeSpreads {
  void Add(uint32_t rank, const ScopeLoad& load) {
    total.Add(rank, load.total_ns);
    work.Add(rank, std::max<WideInt>(load.total_ns - load.waiting_ns, 0));
    gpu.Add(rank, load.gpu_ns);
    has_work &= load.knows_waiting && !load.communicates;
    has_gpu &= load.knows_gpu;
  }

  // Returns the cells from `ranks` on, for a job of that many ranks.
  [[nodiscard]] Row Cells(uint64_t ranks) const {
    const bool uses_gpu = has_gpu && gpu.max_ns() > 0;
    const bool gpu_is_worse =
        uses_gpu && (!has_work || gpu.ExtraNs(ranks) > work.ExtraNs(ranks));
    const RankSpread& worse = gpu_is_worse ? gpu : work;
    Row extra(3);
    if (has_work || uses_gpu) extra[0] = worse.ExtraNs(ranks);
    if (extra[0] > Number(0)) {
      extra[1] = Number(worse.max_rank());
      extra[2] = std::string(gpu_is_worse ? "GPU" : "host");
    }
    const Row totals = total.Cells(ranks);
    const Row unknown(totals.size());
    return Join<Cell>({{Number(total.count())},
                       totals,
                       has_work ? work.Cells(ranks) : unknown,
                       uses_gpu ? gpu.Cells(ranks) : unknown,
                       extra});
  }

  RankSpread total;
  RankSpread work;
  RankSpread gpu;
  bool has_work = true;
  bool has_gpu = true;
};

class ScopesRanks final : public Report {
 public:
  explicit ScopesRanks(ProcessContext& context)
      : Report(context), tracker_(context.Use<ScopeLoads>()) {}

  void EndProcess(const reader::ProcessSummary& summary) override {
    if (!summary.process.rank) return;
    Rank& rank = unfolded_[*summary.process.rank];
    for (const ScopeLoad& load : tracker_.loads()) {
      if (load.was_entered) rank.loads[load.name] = load;
    }
    rank.is_partial = !summary.finished || summary.losses.scopes != 0 ||
                      summary.evicted_chunks != 0 ||
                      summary.missing_chunks != 0 ||
                      summary.losses.gpu_records != 0 ||
                      summary.losses.launches_without_work != 0;
    arrives_by_rank_ = summary.process.recorded_by_gpuprof;
    world_size_ = summary.process.world_size.value_or(0);
  }

  // A rank can have several processes, such as data loaders, which must be
  // added up before the rank is compared. gpuprof's own traces arrive in order
  // of rank, so only one rank's loads need to be kept.
  void Merge(ScopesRanks& later) {
    for (const auto& [number, other] : later.unfolded_) {
      arrives_by_rank_ &= later.arrives_by_rank_;
      if (arrives_by_rank_ && !unfolded_.contains(number)) Fold();
      Rank& rank = unfolded_[number];
      AddByKey(rank.loads, other.loads);
      rank.is_partial |= other.is_partial;
    }
    world_size_ = std::max(world_size_, later.world_size_);
  }

  // Serializes the state of one process. Fold() has not run on it yet, so
  // `by_name_` is empty.
  void Serialize(reader::Archive& archive) override {
    archive(unfolded_, arrives_by_rank_, world_size_);
  }

  Table Finish() override {
    Fold();
    Table table = {.title = "Scopes across the ranks",
                   .columns = {{"domain", Unit::kText},
                               {"name", Unit::kName, "Name"},
                               {"ranks", Unit::kCount},
                               {"min_ns", Unit::kNs, "Min"},
                               {"mean_ns", Unit::kNs, "Mean"},
                               {"max_ns", Unit::kNs, "Max"},
                               {"rank", Unit::kId, "Max on"},
                               {"imbalance", Unit::kFactor, "Max/mean"},
                               {"min_work_ns", Unit::kNs},
                               {"mean_work_ns", Unit::kNs},
                               {"max_work_ns", Unit::kNs},
                               {"work_rank", Unit::kId},
                               {"work_imbalance", Unit::kFactor},
                               {"min_gpu_ns", Unit::kNs},
                               {"mean_gpu_ns", Unit::kNs},
                               {"max_gpu_ns", Unit::kNs},
                               {"gpu_rank", Unit::kId},
                               {"gpu_imbalance", Unit::kFactor},
                               {"extra_ns", Unit::kNs, "Extra work"},
                               {"extra_rank", Unit::kId, "Extra on"},
                               {"extra_kind", Unit::kText}}};
    for (const auto& [name, spreads] : by_name_) {
      table.rows.push_back(Join<Cell>(
          {{names().DomainOf(name), names()[name]}, spreads.Cells(ranks_)}));
      if (spreads.total.count() < ranks_) table.SetHeading("ranks", "Ranks");
      if (spreads.gpu.max_ns() > 0) table.SetHeading("extra_kind", "In");
    }
    table.SortBy("max_ns");
    const size_t extra = table.Find("extra_ns").value();
    absl::c_stable_sort(table.rows, [extra](const Row& a, const Row& b) {
      return b[extra] < a[extra];
    });
    table.notes = Notes();
    table.is_redundant = ranks_ < 2;
    return table;
  }

 private:
  // The sums over the processes of one rank.
  struct Rank {
    void Serialize(auto& archive) { archive(loads, is_partial); }

    absl::flat_hash_map<format::NameId, ScopeLoad> loads;
    bool is_partial = false;  // Its trace lacks some scopes or GPU work.
  };

  // Adds the ranks in `unfolded_` to the summaries in `by_name_`, and drops
  // them.
  void Fold() {
    for (const auto& [number, rank] : unfolded_) {
      ++ranks_;
      if (rank.is_partial) ++partial_ranks_;
      for (const auto& [name, load] : rank.loads) {
        by_name_[name].Add(number, load);
      }
    }
    unfolded_.clear();
  }

  [[nodiscard]] std::vector<std::string> Notes() const {
    if (ranks_ == 0) return {"No process has a rank."};
    if (by_name_.empty()) return {};
    std::vector<std::string> notes = {
        "Min, Mean and Max include waiting for other ranks. Extra work is "
        "max - mean without waiting."};
    if (ranks_ < world_size_) {
      notes.push_back(absl::StrCat("The figures cover ", ranks_,
                                   " of the job's ", world_size_, " ranks."));
    }
    if (partial_ranks_ != 0) {
      notes.push_back(absl::StrCat(
          "The traces of ", Counted(partial_ranks_, "rank", "ranks"),
          " are incomplete, which can look like imbalance."));
    }
    return notes;
  }

  const ScopeLoads& tracker_;
  // The ranks that Fold() has not added to `by_name_` yet.
  std::map<uint32_t, Rank> unfolded_;
  bool arrives_by_rank_ = true;
  uint32_t world_size_ = 0;
  absl::flat_hash_map<format::NameId, ScopeSpreads> by_name_;
  uint64_t ranks_ = 0;
  uint64_t partial_ranks_ = 0;
};

}  // namespace

const ReportKind kScopesRanks = {
    "scopes-ranks", "each scope's least, mean and largest time over the ranks",
    FactoryOf<ScopesRanks>()};

}  // namespace gpuprof::analysis
