#include "sim/cupti_buffers.h"

#include <cupti_version.h>
#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "sim/cupti_layout.h"
#include "sim/machine.h"

namespace nvsim {
namespace {

thread_local bool in_buffer_callback = false;

template <typename Callback, typename... Arguments>
void CallTool(Callback callback, Arguments... arguments) {
  in_buffer_callback = true;
  const bool nested = std::exchange(InsideCallback(), true);
  callback(arguments...);
  InsideCallback() = nested;
  in_buffer_callback = false;
}

// NVIDIA's own library must find the records where they were written.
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
    const bool right =
        offset == offsets.back()
            ? result == CUPTI_ERROR_MAX_LIMIT_REACHED
            : result == CUPTI_SUCCESS &&
                  reinterpret_cast<uint8_t*>(record) == data + offset;
    if (!right) {
      Violation("the real CUPTI walks a simulated buffer differently");
    }
  }
#endif
}

}  // namespace

bool Buffers::InsideBufferCallback() { return in_buffer_callback; }

void Buffers::Register(CUpti_BuffersCallbackRequestFunc request,
                       CUpti_BuffersCallbackCompleteFunc complete) {
  const std::scoped_lock lock(mutex_);
  complete_ = complete;
  if (std::exchange(request_, request) != nullptr) return;
  if (Setting("NVSIM_NO_WORKER", 0) != 0) return;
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
  // An earlier tool may have promised CUPTI this.
  if (std::any_of(buffer.data, buffer.data + buffer.size,
                  [](uint8_t b) { return b != 0; })) {
    Violation("a buffer was not zeroed");
  }
  return &held_.emplace_back(std::move(buffer));
}

void Buffers::Add(const Record& record, uint32_t thread, uint32_t owner) {
  const std::scoped_lock lock(mutex_);
  // Room is kept for a record of a kind that nobody asked for.
  const size_t spare = RecordSize(CUPTI_ACTIVITY_KIND_ENVIRONMENT);
  const size_t size = RecordSize(static_cast<uint32_t>(record.kind));
  Buffer*& buffer = filling_[owner];
  if (buffer != nullptr && buffer->used + size + spare > buffer->size) {
    std::exchange(buffer, nullptr)->full = true;
  }
  if (buffer == nullptr) {
    buffer = Request(owner);
    if (buffer != nullptr && random_() % 8 == 0) {  // Comes back empty.
      buffer->full = true;
      buffer = Request(owner);
    }
  }
  if (buffer == nullptr) {
    ++dropped_;
    return;
  }
  buffer->used += size;
  buffer->records.emplace_back(record, thread);
  if (!record.complete_at_once) {
    buffer->finished_at = std::max(buffer->finished_at, record.end);
  }
}

void Buffers::Complete(Buffer& buffer) {
  static const bool kUnrequested = Setting("NVSIM_UNREQUESTED_RECORDS", 1) != 0;
  if (kUnrequested && !buffer.records.empty()) {
    buffer.records.emplace_back(Record{.kind = Kind::kEnvironment}, 0);
  }
  std::shuffle(buffer.records.begin(), buffer.records.end(), random_);
  const uint64_t now = Now();
  std::vector<size_t> offsets = {0};
  for (auto& [record, thread] : buffer.records) {
    if (record.end > now && !record.complete_at_once) {
      record.start = record.end = 0;
    }
    WriteRecord(record, thread, buffer.data + offsets.back());
    offsets.push_back(offsets.back() +
                      RecordSize(static_cast<uint32_t>(record.kind)));
  }
  CheckWithRealCupti(buffer.data, offsets);
  CallTool(complete_, nullptr, 0, buffer.data, buffer.size, offsets.back());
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
  for (Buffer& buffer : held_) buffer.records.clear();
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
