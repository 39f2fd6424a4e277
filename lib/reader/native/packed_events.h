// A compact, columnar form of one thread's events. Decoded events wait in this
// form, at half the size of ThreadEvent, until they are dispatched.
//
// host_events.cc fills it from one chunk, a block of the trace, and
// ThreadTracks unpacks it a few hundred events at a time.
#ifndef GPUPROF_LIB_READER_NATIVE_PACKED_EVENTS_H_
#define GPUPROF_LIB_READER_NATIVE_PACKED_EVENTS_H_

#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/types/span.h"
#include "reader/model/model.h"

namespace gpuprof::reader::native {

// A prototype holds the fields that all events of one type share, such as the
// kind and the name. Event i is a copy of (*prototypes)[types[i]], with the
// time times[i] and its entry in `payloads`, if it has one.
struct PackedEvents {
  // Packs a few synthesized events, each as a prototype of its own. `arguments`
  // holds the arguments to which they point.
  static PackedEvents Pack(
      absl::Span<const ThreadEvent> events,
      std::shared_ptr<const format::Arguments> arguments = nullptr) {
    PackedEvents packed(std::make_shared<const std::vector<ThreadEvent>>(
                            events.begin(), events.end()),
                        events.size());
    for (const ThreadEvent& event : events) {
      packed.types[packed.size] = packed.size;
      packed.times[packed.size++] = event.time_ns;
    }
    packed.arguments = std::move(arguments);
    return packed;
  }

  // Allocates uninitialized room for `capacity` events.
  PackedEvents(std::shared_ptr<const std::vector<ThreadEvent>> event_types,
               size_t capacity)
      : prototypes(std::move(event_types)),
        types(new uint32_t[capacity]),
        times(new int64_t[capacity]) {}

  // Fills `out` with the events that start at index `from`. Unpacked
  // communication events point into `comm_events`.
  void Unpack(size_t from, absl::Span<ThreadEvent> out) const {
    const ThreadEvent* const prototype = prototypes->data();
    const uint32_t* type = types.get() + from;
    const int64_t* time = times.get() + from;
    for (ThreadEvent& event : out) {
      event = prototype[*type++];
      event.time_ns = *time++;
    }
    auto it = absl::c_lower_bound(payloads, std::pair(from, INT64_MIN));
    for (; it != payloads.end() && it->first < from + out.size(); ++it) {
      ThreadEvent& event = out[it->first - from];
      if (ThreadEvent::HasInteger(event.kind) ||
          event.kind == ThreadEvent::Kind::kStep) {
        event.integer = it->second;
      } else if (event.kind == ThreadEvent::Kind::kCommEvent) {
        event.comm_event = &comm_events[it->second];
      } else if (event.kind == ThreadEvent::Kind::kScopeBegin ||
                 event.kind == ThreadEvent::Kind::kMark) {
        event.first_argument = arguments->data() + (it->second >> 8);
        event.argument_count = static_cast<uint8_t>(it->second);
      } else {
        event.real = std::bit_cast<double>(it->second);
      }
    }
  }

  // Calls visit(event) for each event from index `from` on.
  void ForEach(size_t from, const auto& visit) const {
    std::array<ThreadEvent, 64> buffer;
    for (; from < size; from += buffer.size()) {
      const auto events = absl::MakeSpan(buffer).subspan(0, size - from);
      Unpack(from, events);
      for (const ThreadEvent& event : events) visit(event);
    }
  }

  // One event for each event type, without time and payload. All threads of a
  // chunk share the list.
  std::shared_ptr<const std::vector<ThreadEvent>> prototypes;
  // These are arrays because a vector would first be filled with zeros.
  std::unique_ptr<uint32_t[]> types;
  std::unique_ptr<int64_t[]> times;
  size_t size = 0;
  // Pairs of event index and payload, sorted by index. The payload is an
  // integer, the bits of a double, an index into `comm_events`, or (index into
  // `arguments`) * 256 + (number of arguments).
  std::vector<std::pair<size_t, int64_t>> payloads;
  std::vector<format::CommEvent> comm_events;
  std::shared_ptr<const format::Arguments> arguments;
  // True only if every event begins or ends a scope. Dispatching then skips the
  // search for instant events.
  bool scopes_only = false;
};

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_PACKED_EVENTS_H_
