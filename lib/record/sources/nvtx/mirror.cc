// Forwards gpuprof's own events to another NVTX tool, such as Nsight Systems. A
// recorder::Watcher sees each event on the thread that records it, and makes
// the matching NVTX call in the domain "gpuprof": push/pop for a scope,
// start/end for a range, and a mark for an instant event.
#include "record/sources/nvtx/mirror.h"

#include <nvtx3/nvToolsExt.h>
#include <pthread.h>

#include <array>
#include <atomic>
#include <mutex>
#include <new>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "record/recorder/styles.h"
#include "record/recorder/watchers.h"

namespace gpuprof::nvtx {
namespace {

using recorder::SlotKind;
using recorder::WatchedEvent;

// The other tool's string handles, indexed by gpuprof's name ids.
constinit std::array<std::atomic<nvtxStringHandle_t>, recorder::kMaxNames + 1>
    string_handles = {};

// Maps gpuprof's range ids to those of the other tool.
struct OpenRanges {
  std::mutex mutex;
  absl::flat_hash_map<uint64_t, nvtxRangeId_t> ids;
};
constinit OpenRanges* open_ranges = nullptr;

// Each NVTX domain has its own push/pop stack, so a separate domain does not
// disturb the program's NVTX ranges.
nvtxDomainHandle_t OwnDomain() {
  static nvtxDomainRegistration* const kDomain = nvtxDomainCreateA("gpuprof");
  return kDomain;
}

nvtxEventAttributes_t AttributesOf(const WatchedEvent& event) {
  nvtxEventAttributes_t out = {};
  out.version = NVTX_VERSION;
  out.size = sizeof(out);
  if (event.kind == recorder::kStep) {
    out.messageType = NVTX_MESSAGE_TYPE_ASCII;
    out.message.ascii = "step";
    return out;
  }
  std::atomic<nvtxStringHandle_t>& name = string_handles[event.name];
  if (name == nullptr) {
    name = nvtxDomainRegisterStringA(
        OwnDomain(), std::string(recorder::NameText(event.name)).c_str());
  }
  out.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  out.message.registered = name;
  out.payload.ullValue = event.payload;
  if (event.kind == recorder::kScopeBeginInteger) {
    out.payloadType = NVTX_PAYLOAD_TYPE_INT64;
  } else if (event.kind == recorder::kScopeBeginReal ||
             event.kind == recorder::kCounter) {
    out.payloadType = NVTX_PAYLOAD_TYPE_DOUBLE;
  }
  return out;
}

// Passes a begin or instant event of gpuprof's own API to NVTX. Returns whether
// the forwarded event began a scope or range.
bool Forward(const WatchedEvent& event) {
  const SlotKind kind = event.kind;
  // kCounter, kMark and kStep are consecutive.
  const bool is_instant = kind >= recorder::kCounter && kind <= recorder::kStep;
  const bool is_begin = BeginsScope(kind) || kind == recorder::kRangeBegin;
  if ((!is_instant && !is_begin) || !recorder::IsOwnName(event.name)) {
    return false;
  }
  const nvtxEventAttributes_t attributes = AttributesOf(event);
  if (is_instant) {
    nvtxDomainMarkEx(OwnDomain(), &attributes);
  } else if (BeginsScope(kind)) {
    nvtxDomainRangePushEx(OwnDomain(), &attributes);
  } else {
    const nvtxRangeId_t id = nvtxDomainRangeStartEx(OwnDomain(), &attributes);
    const std::scoped_lock lock(open_ranges->mutex);
    open_ranges->ids[event.payload] = id;
  }
  return is_begin;
}

class Mirror final : public recorder::Watcher {
 public:
  bool Before(const WatchedEvent& event) noexcept override {
    try {
      return Forward(event);
    } catch (const std::bad_alloc&) {
      return false;
    }
  }

  void After(const WatchedEvent& event) noexcept override {
    if (event.kind != recorder::kRangeEnd) return;
    std::unique_lock lock(open_ranges->mutex);
    const auto range = open_ranges->ids.extract(event.payload);
    lock.unlock();
    if (!range.empty()) nvtxDomainRangeEnd(OwnDomain(), range.mapped());
  }

  void AfterScope() noexcept override { nvtxDomainRangePop(OwnDomain()); }
};

constinit Mirror mirror;

}  // namespace

void StartMirror() {
  open_ranges = new OpenRanges;
  // Reset the state in a forked child, because another thread may have held the
  // lock.
  pthread_atfork(nullptr, nullptr, [] { new (open_ranges) OpenRanges; });
  recorder::SetWatcher(recorder::kMirror, &mirror);
}

}  // namespace gpuprof::nvtx
