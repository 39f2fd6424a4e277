// The report `metadata`: the user's keys and values, the libraries' versions
// and the CPU binding. A row is one value of one key, with the processes that
// have it.
#include <map>
#include <tuple>

#include "analysis/reports/all.h"
#include "common/format/rank_list.h"

namespace gpuprof::analysis {
namespace {

class RunMetadata final : public Report {
 public:
  using Report::Report;

  void EndProcess(const reader::ProcessSummary& summary) override {
    for (const auto& [key, value, kind] : summary.metadata) {
      Holders& holders = holders_[{kind, key, value}];
      holders.processes = 1;
      if (process().rank) holders.ranks = {*process().rank};
    }
  }

  void Merge(RunMetadata& later) { AddByKey(holders_, later.holders_); }
  void Serialize(reader::Archive& archive) override { archive(holders_); }

  Table Finish() override {
    Table table = {.title = "Run metadata",
                   .columns = {{"kind", Unit::kText, "Kind"},
                               {"key", Unit::kText, "Key"},
                               {"value", Unit::kName, "Value"},
                               {"processes", Unit::kCount},
                               {"ranks", Unit::kText, "Ranks"}},
                   .is_redundant = true};
    for (auto& [entry, holders] : holders_) {
      const auto& [kind, key, value] = entry;
      // Versions and bindings alone are shown only on request.
      table.is_redundant &= kind != format::Metadata::Kind::kUser;
      std::vector<uint32_t>& ranks = holders.ranks;
      absl::c_sort(ranks);
      ranks.erase(std::ranges::unique(ranks).begin(), ranks.end());
      table.rows.push_back({std::string(format::NameOf(kind)), key, value,
                            Number(holders.processes),
                            TextIfAny(format::RankList::Format(ranks))});
    }
    return table;
  }

 private:
  struct Holders {
    void Serialize(auto& archive) { archive(processes, ranks); }
    Holders& operator+=(const Holders& other) {
      processes += other.processes;
      ranks.insert(ranks.end(), other.ranks.begin(), other.ranks.end());
      return *this;
    }

    uint64_t processes = 0;
    std::vector<uint32_t> ranks;
  };

  // By kind, key and value.
  std::map<std::tuple<format::Metadata::Kind, std::string, std::string>,
           Holders>
      holders_;
};

}  // namespace

const ReportKind kMetadata = {
    "metadata", "the run's keys and values, versions and CPU binding",
    FactoryOf<RunMetadata>()};

}  // namespace gpuprof::analysis
