// Tracks the site of each host thread: the scope, PyTorch operator and API call
// that it is in (site.h). It also remembers the site from which each piece of
// GPU work was launched. Rules and reports use it to say where time was spent.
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

// Guesses from a scope's name whether it loads input data. Only letters are
// compared, and case is ignored.
bool IsDataLoaderName(const std::string& name);

// A time interval that one thread spent at one site.
struct HostInterval {
  uint32_t tid = 0;
  int64_t from_ns = 0;  // INT64_MIN for a thread's first interval.
  int64_t to_ns = 0;
  Site site;
  // The whole API call, if `site` is inside one. It can extend beyond this
  // interval.
  format::Span call;
};

// Get the process's instance with context.Use<HostTracker>(). It receives each
// record before the visitors that called Use() do, so they can query the
// tracker from their own Visitor methods. A subscriber instead gets each
// thread's time as a sequence of HostIntervals.
class HostTracker final : public reader::Visitor {
 public:
  using OnInterval = std::function<void(const HostInterval&)>;

  explicit HostTracker(ProcessContext& context);

  // The subscriber receives each interval when it ends, or when AdvanceTo()
  // cuts it. That is costly, so by default the intervals are right only from
  // the first GPU work, data loader or pause on.
  void Subscribe(OnInterval subscriber) {
    subscribers_.push_back(std::move(subscriber));
  }
  // Makes the intervals right from the start of the trace.
  void PublishAll() { publishes_ = true; }
  // Publish the intervals of one thread, or of all threads, up to `time_ns`.
  void AdvanceTo(uint32_t tid, int64_t time_ns);
  void AdvanceAllTo(int64_t time_ns);

  // Whether the name of any scope so far suggests that it loads input data, as
  // "DataLoader" does.
  [[nodiscard]] bool has_loader() const { return has_loader_; }

  // Maps each scope that has been a Site::scope to the named scope around it.
  // The value is kNoId if there is no such scope, or if it varies.
  using Enclosing = absl::flat_hash_map<format::NameId, format::NameId>;
  [[nodiscard]] const Enclosing& enclosing() const { return enclosing_; }

  // Returns the site of a thread that enters `scope` from the site `outer`.
  [[nodiscard]] Site EnterScope(Site outer, format::NameId scope) const;
  // Returns the thread's current site. This method and the next two leave
  // Site::call unset.
  [[nodiscard]] Site SiteOf(uint32_t tid) const;
  // Returns the site that launched the GPU work that is being dispatched.
  [[nodiscard]] const Site& launch_site() const { return launch_site_; }
  // Returns the site of the thread whose API call produced `record`, such as an
  // allocation, which does not name its thread.
  [[nodiscard]] Site SiteOfCause(const format::Span& record) const;

  void OnThreadEvents(uint32_t tid,
                      absl::Span<const reader::ThreadEvent> events) override;
  void OnApiCall(const format::ApiCall& call,
                 absl::Span<const reader::LaunchedWork> launched) override;
  void OnGpuWork(const reader::GpuWork& work) override;

 private:
  // How a scope contributes to a Site. kNamed and kLoader scopes become
  // Site::scope; kOperator and kPython scopes become Site::op. kLoader is a
  // scope that loads input data, kOperator a PyTorch operator, kPython a Python
  // function, kPause a pause of Python, and kNamed any other scope that is not
  // ignored.
  enum class Role : uint8_t {
    kNamed,
    kLoader,
    kOperator,
    kPython,
    kPause,
    kIgnored
  };
  struct Thread {
    reader::ScopeStack<format::NameId> scopes;
    // sites[i] is the site inside scopes[i]. It is computed on demand, and so
    // can be shorter than `scopes`.
    mutable std::vector<Site> sites;
    int64_t since_ns = INT64_MIN;         // The start of the current interval.
    std::optional<format::ApiCall> call;  // The latest outermost API call.
  };
  // A launch call whose GPU work has not all been dispatched yet.
  struct Launch {
    Site site;
    size_t pending = 0;  // The number of operations still to come.
  };

  [[nodiscard]] Role RoleOf(format::NameId id) const;
  // Returns the name without the parts that PyTorch varies between instances:
  // step numbers, NVTX serial numbers and tensor shapes.
  [[nodiscard]] format::NameId LabelOf(format::NameId id) const;
  [[nodiscard]] Site SiteOf(const Thread& thread) const;
  // Publishes the thread's time up to `time_ns`, split where its API call ends.
  void Advance(uint32_t tid, Thread& thread, int64_t time_ns);

  reader::NameTable& names_;
  mutable NameCache<Role> roles_;
  mutable NameCache<format::NameId> labels_;
  absl::flat_hash_map<uint32_t, Thread> threads_;
  absl::flat_hash_map<int64_t, Launch> launches_;  // By correlation id.
  mutable Enclosing enclosing_;
  Site launch_site_;
  bool has_loader_ = false;
  bool publishes_ = false;  // Whether each scope event ends an interval.
  std::vector<OnInterval> subscribers_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_HOST_TRACKER_H_
