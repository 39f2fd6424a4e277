// Two internal reports for `gpuprof diff`: how long each scope, call and kernel
// waited for other ranks or for a GPU, and the time from MPI_Init to
// MPI_Finalize. The regression check uses them to distinguish a row that does
// more work from a row that only waits longer.
#include "analysis/compare/waiting_times.h"

#include <map>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "analysis/communication/pop.h"
#include "analysis/names/call_kind.h"
#include "analysis/names/pytorch_names.h"
#include "analysis/util/name_cache.h"
#include "reader/model/scope_stack.h"

namespace gpuprof::analysis {
namespace {

using format::NameId;
using reader::ThreadEvent;

bool WaitsForGpu(absl::string_view call) {
  const CallKind kind = KindOfCall(call);
  return kind == CallKind::kSync || kind == CallKind::kOtherSync ||
         kind == CallKind::kBlockingCopy || kind == CallKind::kOpenClCopy;
}

// Computes kWaitingTimes. An API call that waits also counts as waiting time of
// every scope around it.
class WaitingTimes final : public Report {
 public:
  explicit WaitingTimes(ProcessContext& context)
      : Report(context), is_wait_([this](NameId name) {
          return names().DomainOf(name) == format::kMpiDomain ||
                 WaitsForGpu(names()[name]) || IsStartUpCall(names()[name]);
        }) {}

  void OnThreadEvents(uint32_t tid,
                      absl::Span<const ThreadEvent> events) override {
    reader::ScopeStack<OpenScope>& stack = stacks_[tid];
    for (const ThreadEvent& event : events) {
      // Polling with MPI_Test or MPI_Iprobe is waiting too.
      if (event.kind == ThreadEvent::Kind::kCommEvent &&
          event.comm_event->kind == format::CommEvent::Kind::kPolls) {
        const int64_t ns = event.comm_event->poll_ns();
        if (WantsTime(event.time_ns)) {
          times_[{"scope", event.comm_event->name}] += ns;
        }
        if (OpenScope* scope = stack.innermost()) scope->waiting_ns += ns;
      }
      stack.Follow(
          event,
          [](const ThreadEvent& begin) {
            return OpenScope{begin.name, begin.time_ns};
          },
          [&](const OpenScope& scope, const ThreadEvent& end) {
            EndScope(scope, end, stack.innermost());
          });
    }
  }

  void OnApiCall(const format::ApiCall& call,
                 absl::Span<const reader::LaunchedWork> /*launched*/) override {
    if (!is_wait_[call.name]) return;
    if (WantsTime(call.span.start_ns)) {
      times_[{"call", call.name}] += call.span.duration_ns;
    }
    OpenScope* scope = stacks_[call.tid].innermost();
    if (scope != nullptr) scope->waiting_ns += call.span.duration_ns;
  }

  void OnGpuWork(const reader::GpuWork& work) override {
    if (work.kind == format::kCommunication && work.kernel != nullptr &&
        Wants(work)) {
      times_[{"kernel", work.kernel->name}] += work.span.duration_ns;
    }
  }

  void Merge(WaitingTimes& later) { AddByKey(times_, later.times_); }
  // Never called: `gpuprof diff` does not run under gpuprof-mpi, the tool that
  // reads a job on several ranks and sends their state to rank 0.
  void Serialize(reader::Archive& /*archive*/) override {}

  Table Finish() override {
    Table table = {.columns = {{"kind"}, {"domain"}, {"name"}, {"waiting_ns"}}};
    for (const auto& [key, ns] : times_) {
      const std::string domain = names().DomainOf(key.second);
      table.rows.push_back(
          {std::string(domain == format::kMpiDomain ? "call" : key.first),
           domain, std::string(WithoutStepNumber(names()[key.second])), ns});
    }
    return table;
  }

 private:
  struct OpenScope {
    NameId name;
    int64_t begin_ns;
    int64_t waiting_ns = 0;
  };

  // A scope that is itself a wait, such as an MPI call, counts in full. Any
  // other scope counts the waits inside it.
  void EndScope(const OpenScope& scope, const ThreadEvent& end,
                OpenScope* parent) {
    const int64_t ns =
        is_wait_[scope.name] ? end.time_ns - scope.begin_ns : scope.waiting_ns;
    if (ns == 0 || end.kind != ThreadEvent::Kind::kScopeEnd) return;
    if (WantsTime(scope.begin_ns)) times_[{"scope", scope.name}] += ns;
    if (parent != nullptr) parent->waiting_ns += ns;
  }

  NameCache<bool> is_wait_;
  absl::flat_hash_map<uint32_t, reader::ScopeStack<OpenScope>> stacks_;
  // The waiting time by kind and name.
  std::map<std::pair<absl::string_view, NameId>, WideInt> times_;
};

class MpiElapsed final : public JobReport {
 public:
  explicit MpiElapsed(ProcessContext& context)
      : JobReport(context), times_(context.Use<JobTimes>()) {}

  Table Finish() override {
    Table table = {.columns = {{"elapsed_ns"}}};
    if (const auto mpi = MpiEfficiency::Of(times_.processes())) {
      table.rows.push_back({mpi->elapsed_ns});
    }
    return table;
  }

 private:
  const JobTimes& times_;
};

}  // namespace

const ReportKind kWaitingTimes = {"waiting-times", "",
                                  FactoryOf<WaitingTimes>()};
const ReportKind kMpiElapsed = {"mpi-elapsed", "", FactoryOf<MpiElapsed>()};

bool IsStartUpCall(absl::string_view name) {
  constexpr absl::string_view kPrefixes[] = {
      "MPI_Init",     "MPI_Finalize",       "ncclCommInit",   "ncclCommDestroy",
      "cuInit",       "cuDevicePrimaryCtx", "cuCtxCreate",    "cuCtxDestroy",
      "cuModuleLoad", "cuLibraryLoad",      "cudaDeviceReset"};
  return absl::c_any_of(kPrefixes, [name](absl::string_view prefix) {
    return absl::StartsWith(name, prefix);
  });
}

}  // namespace gpuprof::analysis
