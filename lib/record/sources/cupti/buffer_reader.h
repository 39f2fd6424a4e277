// Walks the records in CUPTI's activity buffers and passes them to the decoder.
// It reads both returned buffers and "held" ones, which CUPTI has not returned.
//
// CUPTI holds a buffer while any work in it is unfinished, and a forced flush
// would lose that work's timestamps permanently. But a held buffer is still
// gpuprof's memory, and CUPTI fills in each record there as its work ends.
// Reading it early means that a stuck kernel does not hide the other records in
// its buffer, and that a long kernel keeps its timestamps. NVIDIA does not
// document this behavior, so early reads are verified when the buffer is
// returned.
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

// Owned by ActivitySource, and used only on the drain thread (gpuprof's
// background thread, which writes the trace). "Open" work has been launched but
// not seen to end; see open_work.h.
class BufferReader {
 public:
  BufferReader(SharedState& shared, const CuptiClock& clock,
               RecordDecoder& decoder, OpenWorkList& open_work,
               recorder::SourceOutput& out)
      : shared_(shared),
        clock_(clock),
        decoder_(decoder),
        open_work_(open_work),
        out_(out) {}

  // Decodes the records that ReadHeld has not already decoded. Work without an
  // end time is listed as open if the flush was `forced`, and otherwise counts
  // as invalid.
  void ReadReturned(const Buffer& buffer, bool forced);

  // A copy of a held buffer's contents at one moment.
  using Copy = std::vector<uint64_t>;
  static Copy CopyOf(const Buffer& held);
  // Decodes the finished records of a held buffer, and lists unfinished work as
  // open. CUPTI may be writing concurrently, so a record is decoded only if it
  // is identical in `earlier`, a copy taken before a flush. Returns false if
  // the buffer contains no readable record.
  bool ReadHeld(const Buffer& held, Copy& earlier);

  // The number of records decoded, from both returned and held buffers.
  [[nodiscard]] uint64_t records() const { return records_; }
  // The number of records whose end time changed after they were read early.
  [[nodiscard]] uint64_t misread_times() const { return misread_times_; }
  // Whether a returned buffer has contradicted an early read: an end time
  // changed, or work looked unfinished long after it had ended.
  [[nodiscard]] bool early_reads_are_wrong() const {
    return misread_times_ + misread_as_open_ > 0;
  }

 private:
  // What has been read from one held buffer.
  struct EarlyRead {
    // Maps the offset of each decoded record to its end time, or to zero if the
    // record is not GPU work.
    absl::flat_hash_map<size_t, uint64_t> decoded;
    int64_t read_ns = 0;  // When the buffer was last read.
  };
  using RecordVisitor =
      absl::FunctionRef<void(CUpti_Activity& record, size_t offset)>;

  // Calls `visit` for each record in the buffer. Returns false if it stopped at
  // an invalid record or because CUPTI shut down.
  // With `is_copy`, for a copy of a held buffer, it goes on past the records of
  // unfinished kernels.
  bool ForEachRecord(uint8_t* data, size_t size, bool is_copy,
                     RecordVisitor visit);
  // If the record after `last`, which may be null, is that of an unfinished
  // kernel, makes it readable and returns it. Otherwise returns null.
  CUpti_Activity* RevealUnfinishedKernel(uint8_t* data, size_t size,
                                         CUpti_Activity* last) const;
  // Gives a kernel that hardware counters have measured its times. Returns
  // false if they are unknown.
  bool AddMeasuredTimes(CUpti_Activity& record) const;
  // Adds the record to the trace, and removes it from the open work.
  void Decode(const CUpti_Activity& record, const OpenWorkList::Key& key);
  // Whether a work record in a held buffer is final, and so can be decoded.
  [[nodiscard]] bool HasEnded(const WorkRecord& work, const Buffer& held) const;
  // `abandoned` means that a forced flush returned the record, so that its end
  // will never be reported.
  void ListAsOpen(const WorkRecord& work, const Buffer& buffer, size_t offset,
                  bool abandoned);
  // Compares the final record in a returned buffer with what ReadHeld saw, and
  // counts a contradiction in misread_times_ or misread_as_open_.
  void VerifyEarlyRead(const WorkRecord& work, size_t offset,
                       const EarlyRead& early);

  SharedState& shared_;
  const CuptiClock& clock_;
  RecordDecoder& decoder_;
  OpenWorkList& open_work_;
  recorder::SourceOutput& out_;
  absl::flat_hash_map<uint64_t, EarlyRead> early_reads_;  // By Buffer::serial.
  uint64_t records_ = 0;
  uint64_t misread_times_ = 0;
  uint64_t misread_as_open_ = 0;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_BUFFER_READER_H_
