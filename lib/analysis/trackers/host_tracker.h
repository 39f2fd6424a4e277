// Follows where each thread is, and from where GPU work was launched.
#ifndef GPUPROF_LIB_ANALYSIS_TRACKERS_HOST_TRACKER_H_
#define GPUPROF_LIB_ANALYSIS_TRACKERS_HOST_TRACKER_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "analysis/framework/process_context.h"
#include "analysis/trackers/site.h"
#include "analysis/util/name_cache.h"
#include "reader/model/scope_stack.h"

namespace gpuprof::analysis {

// A time that a thread spent at one site.
struct HostInterval {
  uint32_t tid = 0;
  int64_t from_ns = 0;  // INT64_MIN for a thread's first.
  int64_t to_ns = 0;
  Site site;
  format::Span call;  // All of it, if the site is in one.
};

class HostTracker final : public reader::Visitor {
 public:
  using OnStay = std::function<void(const HostInterval&)>;

  explicit HostTracker(ProcessContext& context);

  // A stay is told when it ends, or at CatchUp.
  void Subscribe(OnStay subscriber) {
    subscribers_.push_back(std::move(subscriber));
  }
  void CatchUp(uint32_t tid, int64_t time_ns);
  void CatchUpAll(int64_t time_ns);

  // Whether any site so far loads data.
  [[nodiscard]] bool has_loader() const { return has_loader_; }

  // From each named scope that has been a site's to the named scope around it.
  // That is kNoId if there is none, or if it varies.
  using Enclosing = absl::flat_hash_map<format::NameId, format::NameId>;
  [[nodiscard]] const Enclosing& enclosing() const { return enclosing_; }

  // Each of these leaves the call out.
  [[nodiscard]] Site SiteOf(uint32_t tid) const;
  // Of the work that is being told.
  [[nodiscard]] const Site& launch_site() const { return launch_site_; }
  // Of the thread whose call made that record.
  [[nodiscard]] Site SiteOfCause(const format::Span& record) const;

  void OnThreadEvents(uint32_t tid,
                      absl::Span<const reader::ThreadEvent> events) override;
  void OnApiCall(const format::ApiCall& call,
                 absl::Span<const reader::LaunchedWork> launched) override;
  void OnGpuWork(const reader::GpuWork& work) override;

 private:
  enum class Role : uint8_t { kNamed, kLoader, kOperator, kPython, kNone };
  struct Thread {
    reader::ScopeStack<format::NameId> scopes;
    // For the outermost scopes, as far as anyone has asked.
    mutable std::vector<Site> sites;
    int64_t since_ns = INT64_MIN;
    std::optional<format::ApiCall> call;  // The latest.
  };
  struct Launch {
    Site site;
    size_t to_come = 0;
  };

  [[nodiscard]] Role RoleOf(format::NameId id) const;
  [[nodiscard]] format::NameId LabelOf(format::NameId id) const;
  [[nodiscard]] Site Inside(Site outer, format::NameId scope) const;
  [[nodiscard]] Site SiteOf(const Thread& thread) const;
  void Advance(uint32_t tid, Thread& thread, int64_t time_ns);

  reader::NameTable& names_;
  mutable NameCache<Role> roles_;
  mutable NameCache<format::NameId> labels_;
  absl::flat_hash_map<uint32_t, Thread> threads_;
  absl::flat_hash_map<int64_t, Launch> launches_;  // By correlation id.
  mutable Enclosing enclosing_;
  Site launch_site_;
  bool has_loader_ = false;
  std::vector<OnStay> subscribers_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_HOST_TRACKER_H_
