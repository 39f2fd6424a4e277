// Reads the records in CUPTI's activity buffers and passes them to the decoder.
// CUPTI holds a buffer back while any GPU work in it is unfinished, so such a
// "held" buffer is read early, from a copy, and its unfinished work is listed
// as "open". NVIDIA does not document such early reads, so they are verified
// when CUPTI returns the buffer.
#include "record/sources/cupti/buffer_reader.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "common/clock/ticks.h"
#include "record/sources/stacks/memory.h"

namespace gpuprof::cupti {
namespace {

bool LooksLikeKernel(const CUpti_ActivityKernel9& kernel) {
  constexpr int32_t kMaxThreads = 1024;
  return std::min({kernel.gridX, kernel.gridY, kernel.gridZ, kernel.blockX,
                   kernel.blockY, kernel.blockZ}) > 0 &&
         std::max({kernel.blockX, kernel.blockY, kernel.blockZ}) <=
             kMaxThreads &&
         kernel.contextId != 0 && kernel.correlationId != 0 &&
         !stacks::ReadOwnMemory(reinterpret_cast<uint64_t>(kernel.name), 1)
              .empty();
}

}  // namespace

// CUPTI's own walk over a held buffer stops at the first unfinished kernel, as
// at a record without a valid kind. The size of `last` depends on CUPTI's
// version, so each possible offset is tried, and CUPTI confirms the right one.
CUpti_Activity* BufferReader::RevealUnfinishedKernel(
    uint8_t* data, size_t size, CUpti_Activity* last) const {
  constexpr size_t kMaxRecordBytes = 512;
  const size_t from =
      last == nullptr ? 0 : reinterpret_cast<uint8_t*>(last) - data + 8;
  for (size_t offset = from; offset < from + kMaxRecordBytes &&
                             offset + sizeof(CUpti_ActivityKernel9) <= size;
       offset += 8) {
    auto& kernel = *reinterpret_cast<CUpti_ActivityKernel9*>(data + offset);
    if (!LooksLikeKernel(kernel)) continue;
    const CUpti_ActivityKind kind = kernel.kind;
    kernel.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    CUpti_Activity* next = last;
    if (shared_.subscriber.NextRecord(data, size, &next) == CUPTI_SUCCESS &&
        reinterpret_cast<uint8_t*>(next) == data + offset) {
      kernel.start = kernel.end = 0;
      return next;
    }
    kernel.kind = kind;
  }
  return nullptr;
}

bool BufferReader::AddMeasuredTimes(CUpti_Activity& record) const {
  if (record.kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) return true;
  auto& kernel = reinterpret_cast<CUpti_ActivityKernel9&>(record);
  if (kernel.end != 0) return true;
  const auto times = shared_.measured_launches.Find(kernel.correlationId);
  if (!times) return true;
  kernel.start = times->start;
  kernel.end = times->end;
  return times->end != 0;
}

// While is_decoding is set, the fatal-error callback waits before it returns,
// because CUPTI then frees the strings that records point to.
// CUPTI_ERROR_MAX_LIMIT_REACHED is the normal end of a buffer.
bool BufferReader::ForEachRecord(uint8_t* data, size_t size, bool is_copy,
                                 RecordVisitor visit) {
  if (size == 0) return true;
  shared_.is_decoding = true;
  const absl::Cleanup done = [this] { shared_.is_decoding = false; };
  decoder_.BeginBuffer();
  CUpti_Activity* record = nullptr;
  while (!shared_.is_shut_down) {
    CUpti_Activity* const last = record;
    const CUptiResult result =
        shared_.subscriber.NextRecord(data, size, &record);
    if (result != CUPTI_SUCCESS) {
      record = is_copy ? RevealUnfinishedKernel(data, size, last) : nullptr;
      if (record == nullptr) return result == CUPTI_ERROR_MAX_LIMIT_REACHED;
    }
    visit(*record, reinterpret_cast<uint8_t*>(record) - data);
  }
  return false;
}

void BufferReader::Decode(const CUpti_Activity& record,
                          const OpenWorkList::Key& key) {
  ++records_;
  open_work_.Remove(key);
  decoder_.Decode(record);
}

void BufferReader::ListAsOpen(const WorkRecord& work, const Buffer& buffer,
                              size_t offset, bool abandoned) {
  open_work_.Set({buffer.serial, offset},
                 {.stream_id = work.stream_id,
                  .correlation = decoder_.CorrelationOf(work),
                  .kernel = work.is_kernel ? KernelName(work.kernel_name) : "",
                  .in_graph = work.graph != 0,
                  .issued_ns = buffer.issued_ns,
                  .abandoned = abandoned},
                 common::NowNs());
}

void BufferReader::VerifyEarlyRead(const WorkRecord& work, size_t offset,
                                   const EarlyRead& early) {
  // A record that was decoded early must have kept its end time. A record that
  // was not decoded early must belong to work that had not ended by the early
  // read. The margin for that test is much longer than CUPTI takes to fill in
  // an end time.
  constexpr int64_t kMarginNs = 500'000'000;
  if (const auto found = early.decoded.find(offset);
      found != early.decoded.end()) {
    if (found->second != work.end) ++misread_times_;
  } else if (const auto span = clock_.map().Convert(work.start, work.end);
             span && span->end_ns() < early.read_ns - kMarginNs) {
    ++misread_as_open_;
  }
}

void BufferReader::ReadReturned(const Buffer& buffer, bool forced) {
  const auto early = early_reads_.extract(buffer.serial);
  const auto read = [&](CUpti_Activity& record, size_t offset) {
    // Such a launch counts as one without a record.
    if (!AddMeasuredTimes(record)) {
      return open_work_.Remove({buffer.serial, offset});
    }
    const std::optional<WorkRecord> work = AsWork(record);
    if (early && work) VerifyEarlyRead(*work, offset, early.mapped());
    if (forced && work && work->end == 0) {
      ListAsOpen(*work, buffer, offset, /*abandoned=*/true);
    } else if (!early || !early.mapped().decoded.contains(offset)) {
      Decode(record, {buffer.serial, offset});
    }
    FreeOwnedParts(shared_.api, record);
  };
  if (!ForEachRecord(buffer.data, buffer.filled, /*is_copy=*/false, read)) {
    ++out_.losses().gpu_buffers;
  }
}

// This races with CUPTI's writes on purpose. It reads whole 64-bit words, so
// that no pointer or timestamp is torn.
[[gnu::no_sanitize("thread")]] BufferReader::Copy BufferReader::CopyOf(
    const Buffer& held) {
  Copy copy(held.size / sizeof(uint64_t));
  const auto* words = reinterpret_cast<const volatile uint64_t*>(held.data);
  for (size_t i = 0; i < copy.size(); ++i) copy[i] = words[i];
  return copy;
}

// Finished work must have run between the issue of its buffer and now.
// Timestamps outside that interval are ones that CUPTI has not yet converted to
// its own clock.
bool BufferReader::HasEnded(const WorkRecord& work, const Buffer& held) const {
  constexpr int64_t kClockErrorNs = 10'000'000;
  const std::optional<format::Span> span =
      clock_.map().Convert(work.start, work.end);
  return span && span->start_ns >= held.issued_ns - kClockErrorNs &&
         span->end_ns() <= common::NowNs() + kClockErrorNs &&
         (!work.is_kernel || work.kernel_name != nullptr);
}

bool BufferReader::ReadHeld(const Buffer& held, Copy& earlier) {
  Copy copy = CopyOf(held);
  auto* const bytes = reinterpret_cast<uint8_t*>(copy.data());
  auto* const earlier_bytes = reinterpret_cast<uint8_t*>(earlier.data());
  ForEachRecord(
      earlier_bytes, held.size, /*is_copy=*/true,
      [&](CUpti_Activity& record, size_t) { AddMeasuredTimes(record); });
  // The first pass finds the offsets, and so the size of each record for the
  // comparison with `earlier`. The records end where the zeros begin.
  std::vector<size_t> offsets;
  ForEachRecord(
      bytes, held.size, /*is_copy=*/true,
      [&](const CUpti_Activity&, size_t offset) { offsets.push_back(offset); });
  if (offsets.empty()) return false;
  offsets.push_back(held.size);

  EarlyRead& early = early_reads_[held.serial];
  early.read_ns = common::NowNs();
  std::vector<std::pair<WorkRecord, size_t>> unfinished;
  size_t index = 0;
  ForEachRecord(
      bytes, held.size, /*is_copy=*/false,
      [&](CUpti_Activity& record, size_t offset) {
        const size_t size = offsets[++index] - offset;
        if (early.decoded.contains(offset)) return;
        if (!AddMeasuredTimes(record)) {
          return open_work_.Remove({held.serial, offset});
        }
        const bool is_stable =
            std::memcmp(bytes + offset, earlier_bytes + offset, size) == 0;
        const std::optional<WorkRecord> work = AsWork(record);
        if (is_stable && (work ? HasEnded(*work, held) : IsFilledIn(record))) {
          early.decoded[offset] = work ? work->end : 0;
          Decode(record, {held.serial, offset});
        } else if (work) {
          unfinished.emplace_back(*work, offset);
        }
      });
  // Open work is listed last, because the API record of a launch comes after
  // the record of its kernel, and the open work takes its launch time from the
  // API record.
  shared_.is_decoding = true;
  const absl::Cleanup done = [this] { shared_.is_decoding = false; };
  for (const auto& [work, offset] : unfinished) {
    if (shared_.is_shut_down) break;
    ListAsOpen(work, held, offset, /*abandoned=*/false);
  }
  return true;
}

}  // namespace gpuprof::cupti
