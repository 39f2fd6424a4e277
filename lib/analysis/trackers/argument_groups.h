// Applies the options --by and --where to the named arguments of scopes, ranges
// and marks. A scope's arguments also apply to the scopes, marks and GPU work
// inside it, until an inner scope gives the same key another value.
#ifndef GPUPROF_LIB_ANALYSIS_TRACKERS_ARGUMENT_GROUPS_H_
#define GPUPROF_LIB_ANALYSIS_TRACKERS_ARGUMENT_GROUPS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "analysis/framework/process_context.h"
#include "analysis/framework/table.h"
#include "reader/model/scope_stack.h"

namespace gpuprof::analysis {

// The most keys that --by and --where can each have.
inline constexpr size_t kMaxArgumentKeys = 16;

// Parses a value of --where, such as "level>=2".
absl::StatusOr<ArgumentCondition> ParseCondition(absl::string_view text);

// What the arguments around an event mean for --by and --where.
struct Group {
  [[nodiscard]] bool is_wanted() const { return unmet == 0; }

  // Identifies the values of the keys of --by, and is kNoId if none has a
  // value. It is an interned text, so that it is the same in all processes.
  format::NameId id = format::kNoId;
  uint32_t unmet = 0;  // One bit for each condition that does not hold.
};

class ArgumentGroups final : public JobTracker {
 public:
  explicit ArgumentGroups(ProcessContext& context);

  // False without --by and --where. Every event is then wanted, in one group.
  [[nodiscard]] bool is_active() const { return !keys_.empty(); }

  // `event` must be an element of the span that OnThreadEvents is dispatching.
  [[nodiscard]] Group Of(const reader::ThreadEvent& event) const {
    return is_active() ? of_events_[&event - events_] : Group();
  }
  // A range has only its own arguments.
  Group Of(const format::Range& range);
  // The group of the GPU work that is being dispatched.
  [[nodiscard]] Group OfLaunch() const { return of_launch_; }
  // The group inside a scope that a CUDA graph replays.
  Group InReplay(Group outer, const reader::LaunchScope& captured);
  [[nodiscard]] Group OfThread(uint32_t tid) const;
  // The group of an event without arguments, such as any event in a summary.
  [[nodiscard]] Group Ungrouped() const { return ungrouped_; }

  // A column "by_KEY" for each key of --by, and a group's cells in them.
  [[nodiscard]] std::vector<Column> Columns() const;
  [[nodiscard]] Row Cells(format::NameId group) const;
  // Gives each of those columns one type, and adds the warnings.
  void Complete(Table& table) const;

  void OnThreadEvents(uint32_t tid,
                      absl::Span<const reader::ThreadEvent> events) override;
  void OnRange(const format::Range& range, reader::RangeChange change) override;
  void OnApiCall(const format::ApiCall& call,
                 absl::Span<const reader::LaunchedWork> launched) override;
  void OnGpuWork(const reader::GpuWork& work) override;

  void Merge(ArgumentGroups& later) {
    seen_keys_ |= later.seen_keys_;
    has_summary_ |= later.has_summary_;
  }
  void Serialize(reader::Archive& archive) override {
    archive(seen_keys_, has_summary_);
  }

 private:
  struct Launch {
    Group group;
    size_t pending = 0;  // The number of operations still to come.
  };

  void Apply(const format::Argument& argument, Group& group);
  Group Enter(Group outer, const reader::ThreadEvent& event);
  [[nodiscard]] std::vector<std::string> EncodedValues(
      format::NameId group) const;

  const Filter& filter_;
  reader::NameTable& names_;
  std::vector<format::NameId>
      keys_;  // Those of --by, and then those of --where.
  format::NameId unnamed_key_ = format::kNoId;
  Group ungrouped_;
  absl::flat_hash_map<uint32_t, reader::ScopeStack<Group>>
      stacks_;  // By thread.
  const reader::ThreadEvent* events_ = nullptr;
  std::vector<Group> of_events_;                   // Parallel to `events_`.
  absl::flat_hash_map<int64_t, Launch> launches_;  // By correlation id.
  Group of_launch_;
  uint64_t seen_keys_ = 0;  // One bit for each of `keys_`.
  bool has_summary_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_ARGUMENT_GROUPS_H_
