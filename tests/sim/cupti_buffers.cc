// The activity buffers of the simulated CUPTI. Requests buffers from the tool
// (the profiler under test), writes records into them, and returns them late,
// shuffled or empty, as the real CUPTI may. Where possible, NVIDIA's own
// library checks the layout of each buffer before it is returned.
#include "sim/cupti_buffers.h"

#include <cupti_version.h>
#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <thread>
#include <utility>

#include "sim/cupti_layout.h"
#include "sim/machine.h"

namespace nvsim {
namespace {

thread_local bool in_buffer_callback = false;

// Invokes one of the tool's buffer callbacks, and marks the thread as being
// inside a callback meanwhile.
template <typename Callback, typename... Arguments>
void CallTool(const Callback& callback, Arguments... arguments) {
  in_buffer_callback = true;
  const bool nested = std::exchange(InsideCallback(), true);
  callback(arguments...);
  InsideCallback() = nested;
  in_buffer_callback = false;
}

// Checks that NVIDIA's cuptiActivityGetNextRecord finds each record at the
// offset where the simulator wrote it. The last of `offsets` is the end of the
// data. The build defines NVSIM_REAL_CUPTI as the path of NVIDIA's library, for
// the versions in which that function works without a driver.
void CheckWithRealCupti([[maybe_unused]] uint8_t* data,
                        [[maybe_unused]] const std::vector<size_t>& offsets) {
#ifdef NVSIM_REAL_CUPTI
  static const auto kNext = [] {
    void* real = dlopen(NVSIM_REAL_CUPTI, RTLD_NOW | RTLD_LOCAL);
    if (real == nullptr) Violation(dlerror());
    return reinterpret_cast<decltype(&cuptiActivityGetNextRecord)>(
        dlsym(real, "cuptiActivityGetNextRecord"));
  }();
  CUpti_Activity* record = nullptr;
  for (const size_t offset : offsets) {
    const CUptiResult result = kNext(data, offsets.back(), &record);
    const bool matches =
        offset == offsets.back()
            ? result == CUPTI_ERROR_MAX_LIMIT_REACHED
            : result == CUPTI_SUCCESS &&
                  reinterpret_cast<uint8_t*>(record) == data + offset;
    if (!matches) {
      Violation("the real CUPTI walks a simulated buffer differently");
    }
  }
#endif
}

void WriteKind(uint32_t kind, uint8_t* record) {
  std::memcpy(record, &kind, sizeof(kind));
}

Buffers::HeldContents HeldSetting() {
  static const auto kHeld =
      static_cast<Buffers::HeldContents>(GetEnvInt("NVSIM_HELD_BUFFERS", 0));
  return kHeld;
}

}  // namespace

bool Buffers::InsideBufferCallback() { return in_buffer_callback; }

void Buffers::Register(OnRequest request, OnComplete complete) {
  const std::scoped_lock lock(mutex_);
  request_ = std::move(request);
  complete_ = std::move(complete);
  if (registered_.exchange(true)) return;
  // Start the worker thread that returns full buffers. With NVSIM_NO_WORKER,
  // buffers are returned only on a flush.
  if (GetEnvInt("NVSIM_NO_WORKER", 0) != 0) return;
  std::thread([this] {
    while (true) {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
      Deliver(Flush::kFullOnly);
    }
  }).detach();
}

Buffers::Buffer* Buffers::Request(uint32_t owner) {
  Buffer buffer = {.owner = owner};
  size_t max_records = 0;
  CallTool(request_, &buffer.data, &buffer.size, &max_records);
  if (buffer.data == nullptr) {
    // API version 27 is CUDA 12.9.
    if (CUPTI_API_VERSION < 27) {
      Violation("a NULL buffer crashes CUPTI before 12.9");
    }
    return nullptr;
  }
  if (reinterpret_cast<uintptr_t>(buffer.data) % 8 != 0) {
    Violation("misaligned buffer");
  }
  if (max_records != 0) Violation("a limit on records is not simulated");
  for (const Buffer& other : held_) {
    if (buffer.data < other.data + other.size &&
        other.data < buffer.data + buffer.size) {
      Violation("a buffer was lent while CUPTI still held it");
    }
  }
  // An earlier tool may have set the attribute that tells CUPTI that all
  // buffers arrive zeroed, so gpuprof has to zero them in any case.
  if (std::any_of(buffer.data, buffer.data + buffer.size,
                  [](uint8_t b) { return b != 0; })) {
    Violation("a buffer was not zeroed");
  }
  return &held_.emplace_back(std::move(buffer));
}

void Buffers::Add(const Record& record, uint32_t thread, uint32_t owner) {
  const std::scoped_lock lock(mutex_);
  // Reserve space for the unrequested record that Complete() appends.
  const size_t reserved = RecordSize(CUPTI_ACTIVITY_KIND_ENVIRONMENT);
  const size_t size = RecordSize(static_cast<uint32_t>(record.kind));
  Buffer*& buffer = filling_[owner];
  if (buffer != nullptr && buffer->used + size + reserved > buffer->size) {
    std::exchange(buffer, nullptr)->full = true;
  }
  if (buffer == nullptr) {
    buffer = Request(owner);
    // One buffer in eight is returned to the tool empty.
    if (buffer != nullptr && random_() % 8 == 0) {
      buffer->full = true;
      buffer = Request(owner);
    }
  }
  if (buffer == nullptr) {
    ++dropped_;
    return;
  }
  buffer->used += size;
  buffer->slots.push_back({record, thread});
  if (record.is_measured) {
    buffer->finished_at = UINT64_MAX;
  } else if (!record.complete_at_once) {
    buffer->finished_at = std::max(buffer->finished_at, record.end);
  }
}

void Buffers::WriteSlots(Buffer& buffer, bool delivering) {
  const uint64_t now = Now();
  const HeldContents held = HeldSetting();
  size_t offset = 0;
  for (size_t i = 0; i < buffer.slots.size(); ++i) {
    Slot& slot = buffer.slots[i];
    slot.offset = offset;
    offset += RecordSize(static_cast<uint32_t>(slot.record.kind));
    const bool is_work = IsGpuWork(slot.record.kind);
    // Whether the tool may see the times now. Otherwise they read as zero.
    const bool has_times =
        !slot.record.is_measured &&
        (slot.record.end <= now || slot.record.complete_at_once) &&
        (delivering || !is_work || held != HeldContents::kRecordsWithoutTimes);
    // Whether the times are 1 us off until the buffer is returned.
    const bool changes = is_work && held == HeldContents::kTimesThatChange;
    // On an H100, CUPTI cannot walk past an unfinished kernel in a held buffer.
    const bool is_hidden = held == HeldContents::kRecordsAndTimes &&
                           slot.record.kind == Kind::kKernel && !has_times &&
                           !delivering;
    const bool is_revealed =
        std::exchange(slot.is_hidden, is_hidden) && !is_hidden;
    if (is_revealed) {
      WriteKind(static_cast<uint32_t>(Kind::kKernel),
                buffer.data + slot.offset);
    }
    // A record that is already in the buffer is touched only to add or correct
    // its times.
    if (i < buffer.written && (!has_times || (slot.has_times && !changes))) {
      continue;
    }
    Record visible = slot.record;
    const uint64_t error = changes && !delivering ? 1000 : 0;
    visible.start = ToolTime(visible.start) + error;
    visible.end = ToolTime(visible.end) + error;
    if (!has_times) visible.start = visible.end = 0;
    if (i < buffer.written) {
      WriteTimes(visible, buffer.data + slot.offset);
    } else {
      WriteRecord(visible, slot.thread, buffer.data + slot.offset);
    }
    if (is_hidden) {
      WriteKind(CUPTI_ACTIVITY_KIND_INVALID, buffer.data + slot.offset);
    }
    slot.has_times = has_times;
  }
  buffer.written = buffer.slots.size();
  buffer.used = offset;
}

void Buffers::Complete(Buffer& buffer) {
  // Append a record of a kind that the tool did not enable, which the tool must
  // skip. NVSIM_UNREQUESTED_RECORDS=0 turns this off.
  static const bool kUnrequested =
      GetEnvInt("NVSIM_UNREQUESTED_RECORDS", 1) != 0;
  if (kUnrequested && !buffer.slots.empty()) {
    buffer.slots.push_back({{.kind = Kind::kEnvironment}});
  }
  if (!buffer.withheld) {
    std::shuffle(buffer.slots.begin(), buffer.slots.end(), random_);
  }
  WriteSlots(buffer, /*delivering=*/true);
  std::vector<size_t> offsets;
  offsets.reserve(buffer.slots.size() + 1);
  for (const Slot& slot : buffer.slots) offsets.push_back(slot.offset);
  offsets.push_back(buffer.used);
  CheckWithRealCupti(buffer.data, offsets);
  CallTool(complete_, buffer.data, buffer.size, buffer.used);
}

void Buffers::DeliverRaw(const std::vector<uint8_t>& bytes) {
  const std::scoped_lock lock(mutex_);
  const Buffer* buffer = Request(0);
  if (buffer == nullptr || buffer->size < bytes.size()) {
    Violation("no buffer is large enough for the recorded one");
  }
  std::copy(bytes.begin(), bytes.end(), buffer->data);
  CallTool(complete_, buffer->data, buffer->size, bytes.size());
  held_.pop_back();
}

void Buffers::Deliver(Flush flush) {
  const std::scoped_lock lock(mutex_);
  const uint64_t now = Now();
  std::vector<std::list<Buffer>::iterator> due;
  for (auto buffer = held_.begin(); buffer != held_.end(); ++buffer) {
    if (flush == Flush::kForced ||
        (buffer->finished_at <= now &&
         (buffer->full || flush == Flush::kFinished))) {
      due.push_back(buffer);
    } else if (flush == Flush::kFinished &&
               HeldSetting() != HeldContents::kNothing) {
      buffer->withheld = true;
      WriteSlots(*buffer, /*delivering=*/false);
    }
  }
  std::shuffle(due.begin(), due.end(), random_);
  for (const auto& buffer : due) {
    if (!buffer->full) filling_.erase(buffer->owner);
    Complete(*buffer);
    held_.erase(buffer);
  }
}

void Buffers::LoseRecords() {
  const std::scoped_lock lock(mutex_);
  for (Buffer& buffer : held_) buffer.slots.resize(buffer.written);
}

void Buffers::Abandon() {
  const std::scoped_lock lock(mutex_);
  filling_.clear();
  held_.clear();
  PoisonNames();
}

size_t Buffers::TakeDropped() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(dropped_, 0);
}

}  // namespace nvsim
