// Converts between the event kinds stored in a trace (format::EventKind) and
// those of the event model (ThreadEvent::Kind), which are numbered differently.
#ifndef GPUPROF_LIB_READER_NATIVE_EVENT_KINDS_H_
#define GPUPROF_LIB_READER_NATIVE_EVENT_KINDS_H_

#include <cstddef>
#include <iterator>

#include "absl/algorithm/container.h"
#include "common/format/records.h"
#include "reader/model/model.h"

namespace gpuprof::reader::native {

// Indexed by format::EventKind. Two kinds change their name. The stored
// kScopeAbandon (a scope was closed without its own end) is kScopeLeftOpen, and
// kScopeMoved (a scope turned out not to nest, and was stored separately) is
// kScopeLost.
inline constexpr ThreadEvent::Kind kEventKinds[] = {
    ThreadEvent::Kind::kScopeEnd,
    ThreadEvent::Kind::kScopeBegin,
    ThreadEvent::Kind::kScopeBeginInteger,
    ThreadEvent::Kind::kScopeBeginReal,
    ThreadEvent::Kind::kScopeLeftOpen,
    ThreadEvent::Kind::kCounter,
    ThreadEvent::Kind::kMark,
    ThreadEvent::Kind::kStep,
    ThreadEvent::Kind::kScopeLost,
    ThreadEvent::Kind::kCommEvent,
    ThreadEvent::Kind::kStepBegin,
    ThreadEvent::Kind::kStepEnd,
    ThreadEvent::Kind::kGap};
static_assert(std::size(kEventKinds) ==
              static_cast<size_t>(ThreadEvent::Kind::kUnknown));

// Returns kUnknown for a kind that a later format version added, and for
// kArguments, which is a part of the preceding event.
inline ThreadEvent::Kind FromStoredKind(size_t number) {
  return number < std::size(kEventKinds) ? kEventKinds[number]
                                         : ThreadEvent::Kind::kUnknown;
}

inline format::EventKind ToStoredKind(ThreadEvent::Kind kind) {
  return static_cast<format::EventKind>(absl::c_find(kEventKinds, kind) -
                                        std::begin(kEventKinds));
}

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_EVENT_KINDS_H_
