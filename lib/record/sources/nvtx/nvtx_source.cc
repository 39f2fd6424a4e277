// Registers libgpuprof.so as the NVTX tool through NVTX_INJECTION64_PATH, and
// warns about binaries that initialized NVTX before that registration. Each
// binary reads the variable only once, at its first NVTX call. sources.h
// declares the two entry points.
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <atomic>
#include <cstddef>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/identity/run_info.h"
#include "common/options/recording_options.h"
#include "common/os/gpuprof_copies.h"
#include "common/os/injection_variables.h"
#include "common/os/loaded_objects.h"
#include "record/recorder/notice.h"
#include "record/sources/nvtx/events.h"
#include "record/sources/nvtx/mirror.h"
#include "record/sources/sources.h"

namespace gpuprof::sources {
namespace {

using common::kNvtxVariable;
using common::LoadedObject;
using format::SourceState;

// Adds `entry`, "NVTX_INJECTION64_PATH=...", by publishing a new `environ`.
// setenv is unsafe here: it may free the array that another thread is reading.
void AddToEnvironment(const std::string& entry) {
  // Called at most once. Both objects are leaked, because `environ` points to
  // them until the process exits.
  static auto& entries = *new std::vector<char*>;
  static auto& stored_entry = *new std::string(entry);
  const std::string prefix = absl::StrCat(kNvtxVariable, "=");
  entries.push_back(stored_entry.data());
  for (char** other = environ; other != nullptr && *other != nullptr; ++other) {
    if (!absl::StartsWith(*other, prefix)) entries.push_back(*other);
  }
  entries.push_back(nullptr);
  std::atomic_ref(environ).store(entries.data());
}

// Whether a data segment holds an NVTX state that was initialized without a
// tool. The state is a hidden symbol, so it is recognized by its contents.
[[gnu::no_sanitize("address", "thread")]] bool HoldsNvtxWithoutTool(
    absl::string_view data) {
  constexpr size_t kAlign = alignof(nvtxGlobals_t);
  for (size_t at = -reinterpret_cast<uintptr_t>(data.data()) % kAlign;
       at + sizeof(nvtxGlobals_t) <= data.size(); at += kAlign) {
    const auto* state =
        reinterpret_cast<const nvtxGlobals_t*>(data.data() + at);
    if (state->etblCallbacks.struct_size == sizeof(NvtxExportTableCallbacks) &&
        state->etblVersionInfo.struct_size ==
            sizeof(NvtxExportTableVersionInfo) &&
        state->etblVersionInfo.version == NVTX_VERSION &&
        state->initState == NVTX_INIT_STATE_COMPLETE &&
        state->nvtxMarkEx_impl_fnptr == nullptr) {
      return true;
    }
  }
  return false;
}

// Returns a warning that lists the binaries that initialized NVTX without a
// tool, or "" if there are none.
std::string EarlyInitWarning() {
  std::vector<std::string> early;
  common::ForEachLoadedObject([&](const LoadedObject& object) {
    object.ForEachDataSegment([&](absl::string_view data) {
      if (!HoldsNvtxWithoutTool(data)) return;
      early.emplace_back(object.is_program() ? "the program"
                                             : object.FileName());
    });
  });
  return early.empty()
             ? ""
             : absl::StrCat(absl::StrJoin(early, ", "),
                            " used NVTX before gpuprof was loaded, and it is "
                            "too late to record that; use gpuprof run");
}

}  // namespace

void SetUpNvtx() {
  if (common::PointsToOtherTool(kNvtxVariable)) return nvtx::StartMirror();
  // NVTX can load only a shared library.
  if (common::PointsToGpuprof(kNvtxVariable) || common::IsLinkedStatically() ||
      !common::IsTracedByEnvironment(common::kNvtx)) {
    return;
  }
  // Any address inside libgpuprof.so serves to find the library's path.
  LoadedObject::PathBuffer buffer;
  AddToEnvironment(absl::StrCat(kNvtxVariable, "=",
                                common::ObjectContaining(&nvtx::is_disabled)
                                    .value()
                                    .AbsolutePath(buffer)));
}

// Applies the options when recording starts, and reports what cannot be
// recorded. Returns null, because NVTX calls are recorded on the program's
// threads and leave nothing to collect.
SourcePtr StartNvtx(const Options& options, recorder::SourceOutput& out) {
  nvtx::is_disabled = !common::IsTraced(options, common::kNvtx);
  if (nvtx::is_disabled) return nullptr;
  if (common::PointsToOtherTool(kNvtxVariable)) {
    out.SetStatus({"NVTX", SourceState::kUnavailable,
                   absl::StrCat(kNvtxVariable, " names another tool")});
    return nullptr;
  }
  if (common::IsLinkedStatically() && !common::PointsToGpuprof(kNvtxVariable)) {
    out.SetStatus({"NVTX", SourceState::kUnavailable,
                   "the program links libgpuprof.a; use gpuprof run"});
    return nullptr;
  }
  // `gpuprof run` sets the variable before the program starts, so no binary can
  // be too early. The run id, which the processes of one `gpuprof run` share,
  // is zero without that command.
  if (common::RunInfo::OfThisProcess().id != 0) return nullptr;
  static constinit const std::string* warning = nullptr;
  if (warning == nullptr) warning = new std::string(EarlyInitWarning());
  if (!warning->empty()) {
    out.SetStatus({"NVTX", SourceState::kRecording, *warning});
    recorder::NoticeOnce(*warning);
  }
  return nullptr;
}

}  // namespace gpuprof::sources
