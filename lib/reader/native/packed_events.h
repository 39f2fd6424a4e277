// One thread's events in half their size, until they are told.
#ifndef GPUPROF_LIB_READER_NATIVE_PACKED_EVENTS_H_
#define GPUPROF_LIB_READER_NATIVE_PACKED_EVENTS_H_

#include <bit>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/types/span.h"
#include "reader/model/model.h"

namespace gpuprof::reader::native {

struct PackedEvents {
  static PackedEvents Of(absl::Span<const ThreadEvent> events) {
    PackedEvents packed(std::make_shared<const std::vector<ThreadEvent>>(
                            events.begin(), events.end()),
                        events.size());
    for (const ThreadEvent& event : events) {
      packed.types[packed.size] = packed.size;
      packed.times[packed.size++] = event.time_ns;
    }
    return packed;
  }

  PackedEvents(std::shared_ptr<const std::vector<ThreadEvent>> of_types,
               size_t room)
      : patterns(std::move(of_types)),
        types(new uint32_t[room]),
        times(new int64_t[room]) {}

  // Fills `out` with the events from that place on.
  void Unpack(size_t from, absl::Span<ThreadEvent> out) const {
    const ThreadEvent* const pattern = patterns->data();
    const uint32_t* type = types.get() + from;
    const int64_t* time = times.get() + from;
    for (ThreadEvent& event : out) {
      event = pattern[*type++];
      event.time_ns = *time++;
    }
    for (auto number = absl::c_lower_bound(numbers, std::pair(from, INT64_MIN));
         number != numbers.end() && number->first < from + out.size();
         ++number) {
      ThreadEvent& event = out[number->first - from];
      if (ThreadEvent::HasInteger(event.kind)) {
        event.integer = number->second;
      } else if (event.kind == ThreadEvent::Kind::kCommEvent) {
        event.exchange = &exchanges[number->second];
      } else {
        event.real = std::bit_cast<double>(number->second);
      }
    }
  }

  // Events without their times and numbers.
  std::shared_ptr<const std::vector<ThreadEvent>> patterns;
  // Not vectors, which would first be filled with zeros.
  std::unique_ptr<uint32_t[]> types;
  std::unique_ptr<int64_t[]> times;
  size_t size = 0;
  // By place, the bits of each that has one, or the place of its exchange.
  std::vector<std::pair<size_t, int64_t>> numbers;
  std::vector<format::CommEvent> exchanges;
  bool scopes_only = false;
};

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_PACKED_EVENTS_H_
