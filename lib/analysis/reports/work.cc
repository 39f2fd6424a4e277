// The report `work`: the rates of the bytes, FLOPs and items that scopes and
// ranges declare. A row is one name and one kind of work, over all threads and
// processes.
#include <map>
#include <tuple>

#include "analysis/reports/all.h"
#include "analysis/trackers/annotated_scopes.h"
#include "analysis/trackers/launch_calls.h"
#include "analysis/trackers/scope_walker.h"

namespace gpuprof::analysis {
namespace {

struct WorkSums {
  void Serialize(auto& archive) {
    archive(count, amount, host_ns, gpu_amount, gpu_ns, is_asynchronous,
            lacks_gpu_time);
  }
  WorkSums& operator+=(const WorkSums& other) {
    count += other.count;
    amount += other.amount;
    host_ns += other.host_ns;
    gpu_amount += other.gpu_amount;
    gpu_ns += other.gpu_ns;
    is_asynchronous |= other.is_asynchronous;
    lacks_gpu_time |= other.lacks_gpu_time;
    return *this;
  }

  uint64_t count = 0;
  double amount = 0;
  WideInt host_ns = 0;
  double gpu_amount = 0;  // Of the instances that launched GPU work.
  WideInt gpu_ns = 0;
  // GPU work outlasted an instance, or may have. The work was then not done in
  // `host_ns`.
  bool is_asynchronous = false;
  bool lacks_gpu_time = false;
};

class Work final : public Report {
 public:
  explicit Work(ProcessContext& context)
      : Report(context),
        groups_(context.Use<ArgumentGroups>()),
        walker_(context.Use<ScopeWalker>()) {
    context.Use<AnnotatedScopes>().Subscribe(
        [this](const AnnotatedScope& scope) { Add(scope); });
  }

  void OnTotals(absl::Span<const format::Total> totals,
                int64_t time_ns) override {
    if (!WantsTime(time_ns) || !groups_.Ungrouped().is_wanted()) return;
    for (const format::Total& total : totals) {
      if (total.kind != format::Total::Kind::kWork) continue;
      sums_[{total.name, format::kNoId, total.device}] +=
          {total.count, total.work, total.total_ns};
    }
  }

  void EndProcess(const reader::ProcessSummary& summary) override {
    if (!summary.gpu_recorded || sums_.empty()) return;
    if (process().totals_only) AddSummedGpuTimes();
    // Without the launch calls, any scope may have only launched its work.
    if (!HasLaunchCalls(summary)) {
      for (auto& [key, sums] : sums_) sums.is_asynchronous = true;
    }
  }

  void Merge(Work& later) { AddByKey(sums_, later.sums_); }
  void Serialize(reader::Archive& archive) override { archive(sums_); }

  Table Finish() override {
    Table table = {
        .title = "Declared work",
        .columns = Join<Column>(
            {{{"domain", Unit::kText}, {"name", Unit::kName, "Name"}},
             groups_.Columns(),
             {{"count", Unit::kCount, "Count"},
              {"amount", Unit::kPrefixed, "Amount"},
              {"kind", Unit::kText, "Of"},
              {"total_ns", Unit::kNs, "Total"},
              {"host_per_s", Unit::kPrefixed, "Per second"},
              {"gpu_ns", Unit::kNs, "GPU time"},
              {"gpu_per_s", Unit::kPrefixed, "Per GPU second"}}})};
    bool any_asynchronous = false;
    for (const auto& [key, sums] : sums_) {
      const auto [name, group, kind] = key;
      const bool has_gpu = sums.gpu_ns > 0 && !sums.lacks_gpu_time;
      any_asynchronous |= sums.is_asynchronous;
      table.rows.push_back(Join<Cell>(
          {{names().DomainOf(name), names()[name]},
           groups_.Cells(group),
           {Number(sums.count), sums.amount,
            std::string(format::kWorkKeys[kind]), Number(sums.host_ns),
            sums.is_asynchronous ? Cell()
                                 : Ratio(sums.amount * 1e9, sums.host_ns),
            NumberIf(has_gpu, sums.gpu_ns),
            has_gpu ? Ratio(sums.gpu_amount * 1e9, sums.gpu_ns) : Cell()}}));
    }
    if (any_asynchronous) {
      table.notes.emplace_back(
          "A scope has no rate on the host unless its GPU work is known to "
          "have ended inside it.");
    }
    groups_.Complete(table);
    table.SortBy("total_ns");
    return table;
  }

 private:
  void Add(const AnnotatedScope& scope) {
    if (!scope.has_ended || scope.kind == AnnotatedScope::Kind::kMark ||
        !scope.group.is_wanted() || !WantsTime(scope.begin_ns)) {
      return;
    }
    for (uint32_t kind = 0; kind < scope.work.size(); ++kind) {
      const std::optional<double> amount = scope.work[kind];
      if (!amount) continue;
      sums_[{scope.name, scope.group.id, kind}] +=
          {.count = 1,
           .amount = *amount,
           .host_ns = scope.end_ns - scope.begin_ns,
           .gpu_amount = scope.gpu.ops == 0 ? 0 : *amount,
           .gpu_ns = scope.gpu.ns,
           .is_asynchronous = scope.gpu.end_ns > scope.end_ns + kClockErrorNs};
    }
  }

  // A summary has the GPU time of all scopes of a name together. That is the
  // time of their declared work only if all of them declared it.
  void AddSummedGpuTimes() {
    std::map<format::NameId, ScopeTotals> by_name;
    for (const ScopeTree::Node& node : walker_.tree().nodes) {
      by_name[node.name] += node.totals;
    }
    for (auto& [key, sums] : sums_) {
      const ScopeTotals& totals = by_name[std::get<0>(key)];
      sums.is_asynchronous = totals.gpu_ops != 0 || totals.gpu_incomplete;
      sums.lacks_gpu_time = totals.gpu_incomplete || totals.open != 0 ||
                            totals.durations.count() != sums.count;
      sums.gpu_ns = totals.gpu_ns;
      sums.gpu_amount = totals.gpu_ops == 0 ? 0 : sums.amount;
    }
  }

  // GPU work that a scope waited for can appear to end this much after it.
  static constexpr int64_t kClockErrorNs = 1000;

  const ArgumentGroups& groups_;
  ScopeWalker& walker_;
  // By name, group and format::DeclaredWork.
  std::map<std::tuple<format::NameId, format::NameId, uint32_t>, WorkSums>
      sums_;
};

}  // namespace

const ReportKind kWork = {
    .name = "work",
    .summary = "the rates of the bytes, FLOPs and items that scopes declare",
    .factory = FactoryOf<Work>(),
    .uses_arguments = true};

}  // namespace gpuprof::analysis
