// The report `idle-scopes`: what the host was doing while a whole GPU was idle.
// A row is one site: the scope, PyTorch operator and CUDA call that a host
// thread was in. IdleGaps attributes each gap, an interval in which the GPU ran
// nothing, to the sites of the thread that launched the next work, until that
// launch call returned. The rest of the gap goes to one of two rows without a
// site, depending on whether the launch call of the next work was recorded.
#include <map>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "analysis/reports/all.h"
#include "analysis/trackers/idle_gaps.h"
#include "analysis/util/name_pair.h"

namespace gpuprof::analysis {
namespace {

class IdleScopes final : public Report {
 public:
  explicit IdleScopes(ProcessContext& context) : Report(context) {
    context.Use<IdleGaps>().Subscribe([this](const Gap& gap) {
      // {ns, ns} adds to both the sum and the maximum. `gap.host_ns` is the
      // part of the gap that `gap.sites` covers.
      for (const auto& [site, ns] : gap.sites) by_site_[site] += {ns, ns};
      const int64_t rest_ns = gap.ns() - gap.host_ns;
      if (rest_ns == 0) return;
      without_site_[gap.next.launch != nullptr
                        ? "(the next work was launched already)"
                        : "(the next work has no launch on record)"] +=
          {rest_ns, rest_ns};
    });
  }

  void Merge(IdleScopes& later) {
    AddByKey(by_site_, later.by_site_);
    AddByKey(without_site_, later.without_site_);
  }

  void Serialize(reader::Archive& archive) override {
    archive(by_site_, without_site_);
  }

  Table Finish() override {
    Table table = {.title = "GPU idle time, by what the host was doing",
                   .columns = {{"name", Unit::kName, "Scope > operator > call"},
                               {"scope", Unit::kText},
                               {"operator", Unit::kText},
                               {"call", Unit::kText},
                               {"line", Unit::kText},
                               {"idle_ns", Unit::kNs, "Idle"},
                               {"max_ns", Unit::kNs, "Max per gap"}}};
    const auto text = [this](format::NameId id) {
      return NameIfAny(names(), id);
    };
    for (const auto& [site, idle] : by_site_) {
      table.rows.push_back({site.Describe(names()), text(site.scope),
                            text(site.op), text(site.call), text(site.line),
                            idle.ns, idle.max_ns});
    }
    for (const auto& [name, idle] : without_site_) {
      table.rows.push_back({name, {}, {}, {}, {}, idle.ns, idle.max_ns});
    }
    table.SortBy("idle_ns");
    table.PrependShareOf("idle_ns");
    return table;
  }

 private:
  struct IdleTime {
    void Serialize(auto& archive) { archive(ns, max_ns); }

    IdleTime& operator+=(const IdleTime& other) {
      ns += other.ns;
      max_ns = std::max(max_ns, other.max_ns);
      return *this;
    }

    WideInt ns = 0;
    int64_t max_ns = 0;  // The most in any one gap.
  };

  absl::flat_hash_map<Site, IdleTime> by_site_;
  std::map<std::string, IdleTime> without_site_;
};

}  // namespace

const ReportKind kIdleScopes = {"idle-scopes",
                                "GPU idle time, by what the host was doing",
                                FactoryOf<IdleScopes>(), /*by_default=*/false};

}  // namespace gpuprof::analysis
