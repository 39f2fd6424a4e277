// Reads CUPTI's buffers: those that it has given back, and those that it holds.
//
// CUPTI withholds a buffer while any work in it is unfinished, and a forced
// flush would lose the times of that work for good. But a held buffer is still
// gpuprof's memory, in which CUPTI fills in each record as its work ends. So a
// stuck kernel need not hide the records beside it, nor a long one lose its
// time. NVIDIA does not document that, and so what is read early is checked
// when the buffer comes back.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_BUFFER_READER_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_BUFFER_READER_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "record/recorder/source.h"
#include "record/sources/cupti/open_work.h"
#include "record/sources/cupti/record_decoder.h"
#include "record/sources/cupti/shared_state.h"

namespace gpuprof::cupti {

class BufferReader {
 public:
  BufferReader(SharedState& shared, const CuptiClock& clock, RecordDecoder& decoder,
               OpenWorkList& open_work, recorder::SourceOutput& out)
      : shared_(shared),
        clock_(clock),
        decoder_(decoder),
        open_work_(open_work),
        out_(out) {}

  // After a forced flush, work without an end is open. Otherwise it is invalid.
  void ReadReturned(const Buffer& buffer, bool forced);

  // Decodes the finished records of a held buffer, and lists the others as
  // open. CUPTI may be writing, so a record counts only if it is the same as in
  // `earlier`, a copy from before a flush. Returns false if it shows no record.
  using Copy = std::vector<uint64_t>;
  static Copy CopyOf(const Buffer& held);
  bool ReadHeld(const Buffer& held, const Copy& earlier);

  // How many records it has decoded, by either way.
  [[nodiscard]] uint64_t records() const { return records_; }
  // Records that a returned buffer contradicted: those that were read as
  // finished with other times, and those that were read as unfinished after
  // their end.
  [[nodiscard]] uint64_t misread_times() const { return misread_times_; }
  [[nodiscard]] bool held_buffers_mislead() const {
    return misread_times_ + misread_as_open_ > 0;
  }

 private:
  // Of one held buffer.
  struct EarlyReading {
    // For each decoded record's offset: its end if it is GPU work, else zero.
    absl::flat_hash_map<size_t, uint64_t> decoded;
    int64_t read_ns = 0;
  };
  using RecordVisitor =
      absl::FunctionRef<void(const CUpti_Activity& record, size_t offset)>;

  // Returns whether it read to the end.
  bool ForEachRecord(uint8_t* data, size_t size, RecordVisitor visit);
  void Decode(const CUpti_Activity& record, const OpenWorkList::Key& key);
  [[nodiscard]] bool HasEnded(const WorkRecord& work, const Buffer& held) const;
  void ListAsOpen(const WorkRecord& work, const Buffer& buffer, size_t offset,
                  bool abandoned);
  void CheckEarlyReading(const WorkRecord& work, size_t offset,
                         const EarlyReading& early);

  SharedState& shared_;
  const CuptiClock& clock_;
  RecordDecoder& decoder_;
  OpenWorkList& open_work_;
  recorder::SourceOutput& out_;
  absl::flat_hash_map<uint64_t, EarlyReading> early_;  // By loan number.
  uint64_t records_ = 0;
  uint64_t misread_times_ = 0;
  uint64_t misread_as_open_ = 0;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_BUFFER_READER_H_
