// The energy that the GPUs used while a scope was open.
#include <algorithm>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "analysis/reports/all.h"
#include "analysis/telemetry/scope_energies.h"
#include "reader/model/scope_stack.h"

namespace gpuprof::analysis {
namespace {

using format::NameId;

class EnergyScopes final : public Report {
 public:
  explicit EnergyScopes(ProcessContext& context)
      : Report(context),
        boards_(context.Use<PhysicalGpus>()),
        meter_(context.Use<EnergyMeter>()) {
    meter_.Subscribe([this] { ReadMeterForOpenOnes(); });
  }

  void OnThreadEvents(uint32_t tid,
                      absl::Span<const reader::ThreadEvent> events) override {
    reader::ScopeStack<Open>& stack = stacks_[tid];
    for (const reader::ThreadEvent& event : events) {
      stack.Follow(
          event,
          [](const auto& begin) {
            return Open{begin.name, begin.time_ns};
          },
          [this](const Open& open, const auto& end) {
            if (end.kind == reader::ThreadEvent::Kind::kScopeEnd)
              End(open, end.time_ns);
          });
    }
  }

  void OnRange(const format::Range& range,
               reader::RangeChange change) override {
    if (change == reader::RangeChange::kBegin) {
      ranges_[range.id] = {range.name, range.begin_ns};
    } else if (const auto open = ranges_.find(range.id);
               open != ranges_.end()) {
      if (change == reader::RangeChange::kEnd) {
        End(open->second, range.begin_ns + range.duration_ns);
      }
      ranges_.erase(open);
    }
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    Settle({});
    sums_.EndProcess(boards_);
  }

  void Merge(EnergyScopes& later) { sums_.Merge(later.sums_); }
  void Serialize(reader::Archive& archive) override { archive(sums_); }

  Table Finish() override {
    Table table = {
        .title = "Energy by scope",
        .columns = {{"domain", Unit::kText, "Domain"},
                    {"name", Unit::kName, "Name"},
                    {"energy_j", Unit::kJoules, "Energy"},
                    {"gpus", Unit::kCount, "GPUs"},
                    {"measured_ns", Unit::kNs, "Time on each"},
                    {"mean_power_w", Unit::kWatts, "Mean of each"}},
        .notes = {"Only instances that last four samples are measured. A scope "
                  "includes those in it."}};
    for (const auto& [name, sum] : sums_.Finish()) {
      const Energy& energy = sum.energy;
      table.rows.push_back({TextIfAny(name.first), name.second, energy.joules,
                            Number(sum.gpus), Rounded(energy.ns / sum.gpus),
                            energy.joules * 1e9 / energy.ns});
    }
    table.SortBy("energy_j");
    return table;
  }

 private:
  struct Open {
    NameId name = 0;
    int64_t begin_ns = 0;
    // Most scopes end before the next sample, and never need it.
    std::unique_ptr<Energies> at_begin;
  };
  struct Covered {
    int64_t begin_ns;
    int64_t end_ns;
    Energies at_begin;
    Energies at_end;
  };

  void ReadMeterForOpenOnes() {
    absl::flat_hash_map<NameId, int64_t> open_since;
    const auto read = [&](Open& open) {
      if (open.at_begin == nullptr) {
        open.at_begin = std::make_unique<Energies>(meter_.At(open.begin_ns));
      }
      int64_t& since_ns =
          open_since.try_emplace(open.name, INT64_MAX).first->second;
      since_ns = std::min(since_ns, open.begin_ns);
    };
    for (auto& [tid, stack] : stacks_) absl::c_for_each(stack.frames(), read);
    for (auto& [id, open] : ranges_) read(open);
    absl::erase_if(stacks_,
                   [](const auto& entry) { return entry.second.depth() == 0; });
    Settle(open_since);
  }

  // Time in several instances at once counts once, so they are joined.
  void End(const Open& open, int64_t end_ns) {
    if (open.at_begin == nullptr || !WantsTime(open.begin_ns)) return;
    Covered own = {open.begin_ns, end_ns, *open.at_begin, meter_.At(end_ns)};
    if (absl::c_none_of(own.at_end - own.at_begin, [](const auto& entry) {
          return entry.second.samples >= kMinSamples;
        })) {
      return;
    }
    std::vector<Covered>& covered = covered_[open.name];
    for (; !covered.empty() && covered.back().end_ns >= own.begin_ns;
         covered.pop_back()) {
      Covered& other = covered.back();
      if (other.begin_ns < own.begin_ns) {
        own.begin_ns = other.begin_ns;
        own.at_begin = std::move(other.at_begin);
      }
      if (other.end_ns > own.end_ns) {
        own.end_ns = other.end_ns;
        own.at_end = std::move(other.at_end);
      }
    }
    covered.push_back(std::move(own));
  }

  // Adds up what no open instance can reach any more.
  void Settle(const absl::flat_hash_map<NameId, int64_t>& open_since) {
    for (auto& entry : covered_) {
      const NameId name = entry.first;
      const auto open = open_since.find(name);
      std::vector<Covered>& covered = entry.second;
      auto done = covered.begin();
      for (; done != covered.end() &&
             (open == open_since.end() || done->end_ns < open->second);
           ++done) {
        sums_.Add({names().DomainOf(name), names()[name]},
                  UnixTime(done->begin_ns), UnixTime(done->end_ns),
                  done->at_end - done->at_begin);
      }
      covered.erase(covered.begin(), done);
    }
    absl::erase_if(covered_,
                   [](const auto& entry) { return entry.second.empty(); });
  }

  const PhysicalGpus& boards_;
  EnergyMeter& meter_;
  absl::flat_hash_map<uint32_t, reader::ScopeStack<Open>> stacks_;
  absl::flat_hash_map<int64_t, Open> ranges_;
  absl::flat_hash_map<NameId, std::vector<Covered>> covered_;
  ScopeEnergies sums_;
};

}  // namespace

const ReportKind kEnergyScopes = {
    "energy-scopes", "the joules used during each long scope",
    FactoryOf<EnergyScopes>(), /*by_default=*/false};

}  // namespace gpuprof::analysis
