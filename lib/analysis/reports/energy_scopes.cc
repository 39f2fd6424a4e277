// The report `energy-scopes`: the energy that a process's GPUs used while a
// scope (a named, timed block) or a range (one that need not nest) was open on
// the host. A row is one scope name, summed over the job by ScopeEnergies. Only
// instances (executions) that span kMinSamples of the periodic GPU power
// samples are measured, and time in several instances at once counts once.
//
// The energy of an instance is the difference between two readings of
// EnergyMeter, the GPUs' cumulative energy. The meter can be read only within
// its latest sample, so BeforeSample() saves the reading for each open instance
// before the meter moves on. EndScope() merges a finished instance with those
// that it overlaps, and Flush() adds up the merged intervals.
#include <algorithm>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "analysis/reports/all.h"
#include "analysis/telemetry/scope_energies.h"
#include "reader/model/scope_stack.h"

namespace gpuprof::analysis {
namespace {

using format::NameId;
using reader::ThreadEvent;

class EnergyScopes final : public Report {
 public:
  explicit EnergyScopes(ProcessContext& context)
      : Report(context),
        telemetry_(context.Use<PhysicalGpus>()),
        meter_(context.Use<EnergyMeter>()) {
    meter_.Subscribe([this] { BeforeSample(); });
  }

  // Keeps each thread's stack of open scopes. Follow() calls the first lambda
  // at a begin, and the second when the scope leaves the stack. Only a scope
  // that ends with kScopeEnd is measured, not one that was left open.
  void OnThreadEvents(uint32_t tid,
                      absl::Span<const ThreadEvent> events) override {
    reader::ScopeStack<OpenScope>& stack = stacks_[tid];
    for (const ThreadEvent& event : events) {
      stack.Follow(
          event,
          [](const auto& begin) {
            return OpenScope{begin.name, begin.time_ns};
          },
          [this](const OpenScope& open, const auto& end) {
            if (end.kind != ThreadEvent::Kind::kScopeEnd) return;
            EndScope(open, end.time_ns);
          });
    }
  }

  // The same for ranges, which need not nest and may end on another thread.
  void OnRange(const format::Range& range,
               reader::RangeChange change) override {
    if (change == reader::RangeChange::kBegin) {
      ranges_[range.id] = {range.name, range.begin_ns};
    } else if (const auto open = ranges_.find(range.id);
               open != ranges_.end()) {
      if (change == reader::RangeChange::kEnd) {
        EndScope(open->second, range.begin_ns + range.duration_ns);
      }
      ranges_.erase(open);
    }
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    Flush({});
    sums_.EndProcess(telemetry_);
  }

  void Merge(EnergyScopes& later) { sums_.Merge(later.sums_); }
  void Serialize(reader::Archive& archive) override { archive(sums_); }

  Table Finish() override {
    Table table = {.title = "Energy by scope",
                   .columns = {{"domain", Unit::kText, "Domain"},
                               {"name", Unit::kName, "Name"},
                               {"energy_j", Unit::kJoules, "Energy"},
                               {"gpus", Unit::kCount, "GPUs"},
                               {"measured_ns", Unit::kNs, "Time per GPU"},
                               {"mean_power_w", Unit::kWatts, "Power per GPU"}},
                   .notes = {"Only instances that span at least four samples "
                             "are measured. Nested scopes are included."}};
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
  struct OpenScope {
    NameId name = 0;
    int64_t begin_ns = 0;
    // The meter's reading at `begin_ns`. It is taken only when the next sample
    // arrives, so it stays null for most scopes, which end before that.
    std::unique_ptr<EnergyByGpu> at_begin;
  };
  // An interval in which a scope was open, with the readings at both ends.
  struct Metered {
    int64_t begin_ns;
    int64_t end_ns;
    EnergyByGpu at_begin;
    EnergyByGpu at_end;
  };

  // Called before the meter moves on to a new sample. Saves the reading at the
  // begin of each open scope and range, which the meter cannot give afterwards.
  void BeforeSample() {
    absl::flat_hash_map<NameId, int64_t> open_since;
    const auto read = [&](OpenScope& open) {
      if (open.at_begin == nullptr) {
        open.at_begin = std::make_unique<EnergyByGpu>(meter_.At(open.begin_ns));
      }
      int64_t& since_ns =
          open_since.try_emplace(open.name, INT64_MAX).first->second;
      since_ns = std::min(since_ns, open.begin_ns);
    };
    for (auto& [tid, stack] : stacks_) absl::c_for_each(stack.frames(), read);
    for (auto& [id, open] : ranges_) read(open);
    absl::erase_if(stacks_,
                   [](const auto& entry) { return entry.second.depth() == 0; });
    Flush(open_since);
  }

  // Records a finished instance if it is long enough, and merges it with the
  // overlapping instances of the same name.
  void EndScope(const OpenScope& open, int64_t end_ns) {
    if (open.at_begin == nullptr || !WantsTime(open.begin_ns)) return;
    Metered added = {open.begin_ns, end_ns, *open.at_begin, meter_.At(end_ns)};
    const auto is_long_enough = [](const auto& entry) {
      return entry.second.samples >= kMinSamples;
    };
    if (absl::c_none_of(added.at_end - added.at_begin, is_long_enough)) return;
    std::vector<Metered>& intervals = unflushed_[open.name];
    for (; !intervals.empty() && intervals.back().end_ns >= added.begin_ns;
         intervals.pop_back()) {
      Metered& other = intervals.back();
      if (other.begin_ns < added.begin_ns) {
        added.begin_ns = other.begin_ns;
        added.at_begin = std::move(other.at_begin);
      }
      if (other.end_ns > added.end_ns) {
        added.end_ns = other.end_ns;
        added.at_end = std::move(other.at_end);
      }
    }
    intervals.push_back(std::move(added));
  }

  // Moves the intervals that no open instance can overlap any more to `sums_`.
  // `open_since` has the earliest begin of each name's open instances.
  void Flush(const absl::flat_hash_map<NameId, int64_t>& open_since) {
    for (auto& entry : unflushed_) {
      const NameId name = entry.first;
      const auto open = open_since.find(name);
      std::vector<Metered>& intervals = entry.second;
      auto done = intervals.begin();
      for (; done != intervals.end() &&
             (open == open_since.end() || done->end_ns < open->second);
           ++done) {
        sums_.Add({names().DomainOf(name), names()[name]},
                  UnixTime(done->begin_ns), UnixTime(done->end_ns),
                  done->at_end - done->at_begin);
      }
      intervals.erase(intervals.begin(), done);
    }
    absl::erase_if(unflushed_,
                   [](const auto& entry) { return entry.second.empty(); });
  }

  const PhysicalGpus& telemetry_;
  EnergyMeter& meter_;
  // By thread.
  absl::flat_hash_map<uint32_t, reader::ScopeStack<OpenScope>> stacks_;
  absl::flat_hash_map<int64_t, OpenScope> ranges_;  // By range id.
  // For each name, merged intervals that an open instance may still overlap.
  absl::flat_hash_map<NameId, std::vector<Metered>> unflushed_;
  ScopeEnergies sums_;
};

}  // namespace

const ReportKind kEnergyScopes = {
    "energy-scopes", "GPU energy by scope, for long scopes",
    FactoryOf<EnergyScopes>(), /*by_default=*/false};

}  // namespace gpuprof::analysis
