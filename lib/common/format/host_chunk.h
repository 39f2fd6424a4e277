// Encodes the HostEvents of one chunk.
#ifndef GPUPROF_LIB_COMMON_FORMAT_HOST_CHUNK_H_
#define GPUPROF_LIB_COMMON_FORMAT_HOST_CHUNK_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/strings/string_view.h"
#include "common/format/chunk.h"

namespace gpuprof::format {

// A Thread message, with its columns already packed.
struct ThreadEvents {
  uint32_t tid = 0;
  uint32_t serial = 0;
  std::string name;
  uint32_t open_scopes = 0;
  bool exited = false;
  std::string types;
  std::string time_deltas;
  std::string integers;
  std::string reals;
  Message exchanges;
};

class HostChunk {
 public:
  // Type zero, which every chunk has, ends a scope.
  static constexpr uint32_t kScopeEndType = 0;

  // Reuses the memory of `spare`, to save the page faults.
  explicit HostChunk(Message spare = {}) : events_(std::move(spare)) {
    events_.Clear();
    AddType(EventKind::kScopeEnd, names_.Intern(""));
  }

  ChunkNames& names() { return names_; }

  // Returns the number that stands for such events in ThreadEvents::types.
  uint32_t AddType(EventKind kind, NameId name);
  void AddThread(const ThreadEvents& thread);
  // Takes the name from `name`, not from `range`.
  void AddRange(const Range& range, NameId name);
  void AddTotals(const Message& totals) { events_.Bytes(4, totals.bytes()); }

  // Roughly what has been added so far.
  [[nodiscard]] size_t size() const {
    return names_.fields().bytes().size() + events_.bytes().size() +
           range_bytes_;
  }

  ChunkBody Finish(const Bounds& bounds) &&;

 private:
  ChunkNames names_;
  Message events_;
  uint32_t type_count_ = 0;
  Columns<8> ranges_;
  Delta range_id_;
  Delta range_begin_;
  size_t range_bytes_ = 0;
};

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_HOST_CHUNK_H_
