// Makes this library NVTX's tool, and tells of the binaries that it came too
// late for. Each reads the variable once, at its first NVTX call.
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <atomic>
#include <cstddef>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/options/recording_options.h"
#include "common/os/loaded_objects.h"
#include "common/identity/run_info.h"
#include "common/os/injection_variables.h"
#include "record/recorder/notice.h"
#include "record/sources/nvtx/events.h"
#include "record/sources/nvtx/mirror.h"
#include "record/sources/sources.h"

namespace gpuprof::sources {
namespace {

using common::kNvtxVariable;
using common::LoadedObject;
using format::SourceState;

// setenv may free the list that another thread is reading.
void AddVariable(const std::string& entry) {
  static auto& entries = *new std::vector<char*>;
  static auto& own = *new std::string(entry);
  const std::string same_name = absl::StrCat(kNvtxVariable, "=");
  entries.push_back(own.data());
  for (char** other = environ; other != nullptr && *other != nullptr; ++other) {
    if (!absl::StartsWith(*other, same_name)) entries.push_back(*other);
  }
  entries.push_back(nullptr);
  std::atomic_ref(environ).store(entries.data());
}

// A binary's NVTX state is a hidden symbol, so it is known by its contents.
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

std::string WhatCameTooEarly() {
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
  if (common::NamesOtherTool(kNvtxVariable)) return nvtx::StartMirror();
  if (common::NamesGpuprof(kNvtxVariable) ||
      !common::VariablesAskFor(common::kNvtx)) {
    return;
  }
  LoadedObject::PathBuffer buffer;
  AddVariable(absl::StrCat(
      kNvtxVariable, "=",
      common::ObjectWith(&nvtx::switched_off).value().AbsolutePath(buffer)));
}

Started StartNvtx(const Options& options, recorder::SourceOutput& out) {
  nvtx::switched_off = !common::Traces(options, common::kNvtx);
  if (nvtx::switched_off) return nullptr;
  if (common::NamesOtherTool(kNvtxVariable)) {
    out.SetStatus({"NVTX", SourceState::kUnavailable,
                   absl::StrCat(kNvtxVariable, " names another tool")});
    return nullptr;
  }
  // A run sets the variable before all else.
  if (common::RunInfo::OfThisProcess().id != 0) return nullptr;
  static constinit const std::string* too_early = nullptr;
  if (too_early == nullptr) too_early = new std::string(WhatCameTooEarly());
  if (!too_early->empty()) {
    out.SetStatus({"NVTX", SourceState::kRecording, *too_early});
    recorder::NoticeOnce(*too_early);
  }
  return nullptr;
}

}  // namespace gpuprof::sources
