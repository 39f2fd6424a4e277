#include "output/export/flat_events.h"

#include <algorithm>

#include "analysis/framework/report.h"
#include "output/text/json.h"

namespace gpuprof::output {

using analysis::IdIfAny;
using analysis::Number;
using analysis::NumberIf;
using analysis::Slice;

FlatEvent FlatEvents::Flatten(const Slice& slice,
                              analysis::Exchanges exchanges) {
  const analysis::Track& lane = slice.lane;
  FlatEvent event = {
      .id = earlier_ids_ + slice.serial,
      .duration_ns =
          NumberIf(!slice.open && !slice.is_instant(), slice.duration_ns),
      .last_seen_ns = NumberIf(slice.open, slice.end_ns()),
      .tid = NumberIf(lane.of_thread(), lane.id),
      .parent = NumberIf(slice.parent != 0, earlier_ids_ + slice.parent),
      .device = IdIfAny(lane.device),
      .stream = slice.is_gpu_work() ? IdIfAny(lane.id) : analysis::Cell(),
      .correlation = NumberIf(slice.correlation != 0, slice.correlation),
      .bytes = Number(analysis::BytesOf(exchanges))};
  last_id_ = std::max(last_id_, event.id);
  if (const auto* integer = std::get_if<int64_t>(&slice.detail)) {
    event.value = *integer;
  }
  if (const auto* real = std::get_if<double>(&slice.detail)) {
    event.value = *real;
  }
  if (const auto* copy = std::get_if<Slice::Copy>(&slice.detail)) {
    event.bytes = Number(copy->bytes);
  }
  if (const auto* launch = std::get_if<Slice::Launch>(&slice.detail);
      launch != nullptr && launch->grid[0] != 0) {
    event.bytes = Number(launch->shared_bytes);
    event.grid = json::Array(launch->grid);
    event.block = json::Array(launch->block);
    event.registers = Number(launch->registers_per_thread);
  }
  return event;
}

}  // namespace gpuprof::output
