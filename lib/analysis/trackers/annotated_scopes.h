// Finds the scopes, ranges and marks that declare work or belong to a request,
// and the GPU work that was launched inside them.
#ifndef GPUPROF_LIB_ANALYSIS_TRACKERS_ANNOTATED_SCOPES_H_
#define GPUPROF_LIB_ANALYSIS_TRACKERS_ANNOTATED_SCOPES_H_

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "analysis/trackers/argument_groups.h"
#include "analysis/util/name_cache.h"

namespace gpuprof::analysis {

// One execution of such a scope or range, or one such mark.
struct AnnotatedScope {
  // A scope that does not nest is recorded as a range, but is a kScope here.
  enum class Kind : uint8_t { kScope, kRange, kMark };
  // The GPU operations that were launched inside it.
  struct Gpu {
    void Add(const Gpu& other);

    uint64_t ops = 0;
    int64_t ns = 0;                   // The sum of the durations.
    int64_t end_ns = INT64_MIN;       // The latest end.
    uint32_t device = format::kNoId;  // kNoId if they ran on several.
  };

  format::NameId name = 0;
  Group group;
  Kind kind = Kind::kScope;
  bool has_ended = false;
  int64_t begin_ns = 0;
  int64_t end_ns = 0;  // When it was last seen, unless `has_ended`.
  std::array<std::optional<double>, format::kDeclaredWorkKinds> work = {};
  std::vector<int64_t> requests = {};  // Sorted, without duplicates.
  bool is_batch = false;
  Gpu gpu = {};
  // The part of gpu.ns that no inner scope with requests launched.
  int64_t own_gpu_ns = 0;
  // False for a range that ended on another thread. Its `gpu` is then empty.
  bool owns_launches = true;
};

class AnnotatedScopes final : public reader::Visitor {
 public:
  using OnEnd = std::function<void(const AnnotatedScope&)>;

  explicit AnnotatedScopes(ProcessContext& context);

  // The subscriber gets each of them when it ends, whatever --from and --to
  // say.
  void Subscribe(OnEnd subscriber) {
    subscribers_.push_back(std::move(subscriber));
  }

  void OnThreadEvents(uint32_t tid,
                      absl::Span<const reader::ThreadEvent> events) override;
  void OnRange(const format::Range& range, reader::RangeChange change) override;
  void OnApiCall(const format::ApiCall& call,
                 absl::Span<const reader::LaunchedWork> launched) override;

 private:
  struct OpenScope {
    AnnotatedScope scope;
    size_t inner_depth =
        0;  // The open scopes inside it that are not annotated.
  };
  struct Thread {
    std::vector<OpenScope> scopes;                        // Outermost first.
    absl::flat_hash_map<int64_t, AnnotatedScope> ranges;  // By id.
  };

  // Stores the work and the requests in `scope`. Returns false if it has
  // neither.
  bool Annotate(absl::Span<const format::Argument> arguments,
                AnnotatedScope& scope);
  void Follow(const reader::ThreadEvent& event, std::vector<OpenScope>& open);
  void Publish(const AnnotatedScope& scope) const;

  const Selection& selection_;
  const reader::NameTable& names_;
  ArgumentGroups& groups_;
  NameCache<std::optional<format::DeclaredWork>> work_of_key_;
  // Only the threads that have such a scope or range open.
  absl::flat_hash_map<uint32_t, Thread> threads_;
  std::vector<OnEnd> subscribers_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_ANNOTATED_SCOPES_H_
