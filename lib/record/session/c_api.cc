// The functions of the C API (gpuprof.h) that start, stop, flush and snapshot a
// recording. They forward to the Session, and let no exception reach the
// program. gpuprof.h documents each function. The gpuprof_detail_ ones are for
// the Python binding. A warm-up starts CUPTI early and discards its records, so
// that the next recording does not include CUPTI's start-up time. A snapshot is
// a copy of the trace so far in a new file.
#include <algorithm>
#include <csignal>
#include <set>
#include <string>
#include <vector>

#include "common/identity/process_info.h"
#include "common/identity/run_metadata.h"
#include "gpuprof/gpuprof.h"
#include "record/session/library_copies.h"
#include "record/session/session.h"
#include "record/session/supervisor.h"
#include "record/sources/cupti/cupti_source.h"

namespace gpuprof::session {

#pragma GCC visibility push(default)
extern "C" {

[[gnu::nothrow]] gpuprof_status gpuprof_start(const gpuprof_option* options,
                                              size_t count) {
  InstallHooksOnce();
  return CallSession([&](Session& session) {
    return session.Start({options, options == nullptr ? 0 : count});
  });
}

[[gnu::nothrow]] gpuprof_status gpuprof_session_begin(
    const gpuprof_option* options, size_t count, gpuprof_session* handle) {
  InstallHooksOnce();
  *handle = 0;
  return CallSession([&](Session& session) {
    const absl::StatusOr<gpuprof_session> begun =
        session.BeginShared({options, options == nullptr ? 0 : count});
    *handle = begun.value_or(0);
    return begun.status();
  });
}

[[gnu::nothrow]] gpuprof_status gpuprof_session_end(gpuprof_session handle) {
  return CallSession(
      [handle](Session& session) { return session.EndShared(handle); });
}

[[gnu::nothrow]] gpuprof_status gpuprof_set_metadata(const char* key,
                                                     const char* value) {
  return RunApiCall([=] {
    return common::SetMetadata(
        format::Metadata::Kind::kUser, absl::NullSafeStringView(key),
        value == nullptr ? std::nullopt
                         : std::optional<absl::string_view>(value));
  });
}

[[gnu::nothrow]] void gpuprof_detail_set_version(const char* library,
                                                 const char* version) {
  RunApiCall([=] {
    return common::SetMetadata(format::Metadata::Kind::kVersion, library,
                               version);
  });
}

[[gnu::nothrow]] size_t gpuprof_totals(gpuprof_total* totals, size_t capacity) {
  size_t count = 0;
  CallSession([&](Session& session) {
    // Never freed, because the program keeps pointers to the names.
    // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): CallSession catches.
    static auto* const kTexts = new std::set<std::string, std::less<>>;
    const auto keep = [](absl::string_view text) {
      return kTexts->emplace(text).first->c_str();
    };
    const recorder::TotalsByName by_name = session.controller().ReadTotals();
    std::vector<gpuprof_total> all;
    for (const auto& [name, total] : by_name.totals()) {
      all.push_back(
          {keep(name.first), keep(name.second), total.count, total.total_ns});
    }
    std::ranges::stable_sort(all, std::greater<>(), &gpuprof_total::total_ns);
    std::copy_n(all.begin(), std::min(all.size(), capacity), totals);
    count = all.size();
    return absl::OkStatus();
  });
  return count;
}

[[gnu::nothrow]] gpuprof_status gpuprof_detail_warm_up(
    const gpuprof_option* options, size_t count) {
  return CallSession([&](Session& session) {
    return session.WarmUp({options, options == nullptr ? 0 : count});
  });
}

[[gnu::nothrow]] gpuprof_status gpuprof_detail_end_warm_up() {
  return CallSession([](Session& /*session*/) {
    cupti::EndWarmUp();
    return absl::OkStatus();
  });
}

[[gnu::nothrow]] void gpuprof_detail_set_torch_profiler_running(int running) {
  cupti::torch_profiler_is_running = running != 0;
}

[[gnu::nothrow]] void gpuprof_detail_set_rank(uint32_t rank,
                                              uint32_t world_size) {
  common::SetRank(rank, world_size);
  if (world_size < 2) return;
  // When one rank of torch.distributed fails, torchrun sends SIGTERM to the
  // others. To tell which rank failed first, each trace must record how its
  // process ended.
  NotifySession([](const Session& session) {
    if (!session.in_run()) {
      SaveOnSignals({SIGTERM, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT});
    }
    return absl::OkStatus();
  });
}

[[gnu::nothrow]] void gpuprof_detail_save_on_sigterm() {
  NotifySession([](const Session& session) {
    // Under `gpuprof run`, libgpuprof_preload.so already saves the trace on
    // every fatal signal.
    if (!session.in_run()) SaveOnSignals({SIGTERM});
    return absl::OkStatus();
  });
}

[[gnu::nothrow]] gpuprof_status gpuprof_stop() {
  return CallSession(&Session::Stop);
}

[[gnu::nothrow]] gpuprof_status gpuprof_flush() {
  return CallSession(
      [](Session& session) { return session.controller().Flush(); });
}

[[gnu::nothrow]] gpuprof_status gpuprof_snapshot(const char* path) {
  return RunApiCall([&] {
    return SaveSnapshot(absl::NullSafeStringView(path),
                        "the program asked for it")
        .status();
  });
}

[[gnu::nothrow]] size_t gpuprof_output_path(char* path, size_t size) {
  if (size == 0) return 0;
  size_t length = 0;
  CallSession([&](Session& session) {
    length = session.controller().OutputPath().copy(path, size - 1);
    return absl::OkStatus();
  });
  path[length] = '\0';
  return length;
}

}  // extern "C"
#pragma GCC visibility pop
}  // namespace gpuprof::session
