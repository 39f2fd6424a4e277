#include "common/format/probe_tables.h"

#include <bit>

namespace gpuprof::format {

uint32_t ProbeTables::Add(const Frame& frame) {
  const auto [entry, added] = rows_.try_emplace(frame, rows_.size());
  if (added) {
    bytes_ += frames_.AddRow(PlusOne(frame.caller), PlusOne(frame.binary),
                             PlusOne(frame.build_id), frame.address,
                             PlusOne(frame.function), PlusOne(frame.line));
  }
  return entry->second;
}

void ProbeTables::Add(const StackSample& sample) {
  bytes_ += samples_.AddRow(sample.span, sample.tid,
                            PlusOne(sample.thread_name), PlusOne(sample.frame),
                            sample.cut, sample.count, sample.cpu_ns);
}

void ProbeTables::Add(const OsCall& call) {
  bytes_ += os_calls_.AddRow(call.span, call.name, call.tid);
}

void ProbeTables::Add(const HwCounterSample& measurement) {
  bytes_ += measurements_.AddRow(measurement.span, measurement.device,
                                 PlusOne(measurement.kernel),
                                 measurement.values.size());
  for (const auto& [metric, value] : measurement.values) {
    bytes_ += metrics_.Add(metric) + sizeof(value);
    AppendFixed(std::bit_cast<uint64_t>(value), values_);
  }
}

void ProbeTables::Add(const Stall& stall) {
  bytes_ += stalls_.AddRow(stall.span, stall.device, stall.kernel,
                           PlusOne(stall.line), stall.reason, stall.samples);
}

Message ProbeTables::Encode() const {
  return Message()
      .Bytes(16, frames_.Encode().bytes())
      .Bytes(17, samples_.Encode().bytes())
      .Bytes(18, os_calls_.Encode().bytes())
      .Bytes(19, measurements_.Encode()
                     .Bytes(6, metrics_.bytes())
                     .Bytes(7, values_)
                     .bytes())
      .Bytes(20, stalls_.Encode().bytes());
}

}  // namespace gpuprof::format
