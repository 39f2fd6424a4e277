#include "record/sources/cupti/buffer_reader.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "common/clock/ticks.h"

namespace gpuprof::cupti {

bool BufferReader::ForEachRecord(uint8_t* data, size_t size,
                                 RecordVisitor visit) {
  if (size == 0) return true;
  shared_.decoding = true;
  const absl::Cleanup done = [this] { shared_.decoding = false; };
  decoder_.BeginBuffer();
  CUpti_Activity* record = nullptr;
  while (!shared_.dead) {
    const CUptiResult result =
        shared_.subscriber.NextRecord(data, size, &record);
    if (result != CUPTI_SUCCESS) return result == CUPTI_ERROR_MAX_LIMIT_REACHED;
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
  open_work_.Set({buffer.loan, offset},
                 {.place = work.place,
                  .correlation = decoder_.CorrelationOf(work),
                  .kernel = work.is_kernel ? KernelName(work.kernel_name) : "",
                  .in_graph = work.graph != 0,
                  .lent_ns = buffer.lent_ns,
                  .abandoned = abandoned},
                 common::NowNs());
}

void BufferReader::CheckEarlyReading(const WorkRecord& work, size_t offset,
                                     const EarlyReading& early) {
  // Much longer than a flush takes to notice that work has ended.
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
  const auto early = early_.extract(buffer.loan);
  const auto read = [&](const CUpti_Activity& record, size_t offset) {
    const std::optional<WorkRecord> work = AsWork(record);
    if (early && work) CheckEarlyReading(*work, offset, early.mapped());
    if (forced && work && work->end == 0) {
      ListAsOpen(*work, buffer, offset, /*abandoned=*/true);
    } else if (!early || !early.mapped().decoded.contains(offset)) {
      Decode(record, {buffer.loan, offset});
    }
    FreeOwnedParts(shared_.api, record);
  };
  if (!ForEachRecord(buffer.data, buffer.filled, read)) {
    ++out_.losses().gpu_buffers;
  }
}

// The race with CUPTI is intended. Whole words are read, so that no pointer or
// time is torn.
[[gnu::no_sanitize("thread")]] BufferReader::Copy BufferReader::CopyOf(
    const Buffer& held) {
  Copy copy(held.size / sizeof(uint64_t));
  const auto* words = reinterpret_cast<const volatile uint64_t*>(held.data);
  for (size_t i = 0; i < copy.size(); ++i) copy[i] = words[i];
  return copy;
}

// Work ran after its buffer was lent, and before now. Other times are not yet
// on CUPTI's clock.
bool BufferReader::HasEnded(const WorkRecord& work, const Buffer& held) const {
  constexpr int64_t kClockErrorNs = 10'000'000;
  const std::optional<format::Span> span =
      clock_.map().Convert(work.start, work.end);
  return span && span->start_ns >= held.lent_ns - kClockErrorNs &&
         span->end_ns() <= common::NowNs() + kClockErrorNs &&
         (!work.is_kernel || work.kernel_name != nullptr);
}

bool BufferReader::ReadHeld(const Buffer& held, const Copy& earlier) {
  Copy copy = CopyOf(held);
  auto* const bytes = reinterpret_cast<uint8_t*>(copy.data());
  const auto* earlier_bytes = reinterpret_cast<const uint8_t*>(earlier.data());
  // The records end where the zeros begin.
  std::vector<size_t> offsets;
  ForEachRecord(bytes, held.size, [&](const CUpti_Activity&, size_t offset) {
    offsets.push_back(offset);
  });
  if (offsets.empty()) return false;
  offsets.push_back(held.size);

  EarlyReading& early = early_[held.loan];
  early.read_ns = common::NowNs();
  std::vector<std::pair<WorkRecord, size_t>> unfinished;
  size_t index = 0;
  ForEachRecord(
      bytes, held.size, [&](const CUpti_Activity& record, size_t offset) {
        const size_t size = offsets[++index] - offset;
        if (early.decoded.contains(offset)) return;
        const bool is_stable =
            std::memcmp(bytes + offset, earlier_bytes + offset, size) == 0;
        const std::optional<WorkRecord> work = AsWork(record);
        if (is_stable && (work ? HasEnded(*work, held) : IsFilledIn(record))) {
          early.decoded[offset] = work ? work->end : 0;
          Decode(record, {held.loan, offset});
        } else if (work) {
          unfinished.emplace_back(*work, offset);
        }
      });
  // Only now, because a launch's record comes after that of its kernel.
  shared_.decoding = true;
  const absl::Cleanup done = [this] { shared_.decoding = false; };
  for (const auto& [work, offset] : unfinished) {
    if (!shared_.dead) ListAsOpen(work, held, offset, /*abandoned=*/false);
  }
  return true;
}

}  // namespace gpuprof::cupti
