// Writes the named arguments of an event to a thread's queue, in the form that
// encoder/arguments.h describes and reads. Nothing here calls malloc.
#ifndef GPUPROF_LIB_RECORD_RECORDER_ARGUMENTS_H_
#define GPUPROF_LIB_RECORD_RECORDER_ARGUMENTS_H_

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "gpuprof/gpuprof.h"
#include "record/encoder/slots.h"

namespace gpuprof::recorder {

// The arguments as the program gave them.
using Args = absl::Span<const gpuprof_arg>;

// Arguments that are ready to be written. It refers to the program's values.
class PreparedArgs {
 public:
  PreparedArgs() = default;
  // Applies the limits below, and counts what they cut as lost. Also interns
  // the signature.
  explicit PreparedArgs(Args args);

  [[nodiscard]] bool empty() const { return slots_ == 0; }
  // The number of slots that Write fills.
  [[nodiscard]] size_t slots() const { return slots_; }
  // The name id of the signature.
  [[nodiscard]] uint32_t signature() const { return signature_; }
  // Whether each argument is a number or a name id, and none was left out.
  [[nodiscard]] bool are_all_numbers() const { return are_all_numbers_; }

  // Writes the kArguments slot and the values. `owner` is the kind of the event
  // that they belong to.
  void Write(SlotKind owner, Slot* out) const;

 private:
  static constexpr size_t kMaxKeyBytes = 64;
  static constexpr size_t kMaxTextBytes = 512;
  // For all lists of an event together. A longer list is left out, because a
  // part of a batch would give its requests too large a share.
  static constexpr size_t kMaxListItems = 1024;

  // The bytes of a text or list that are recorded.
  static size_t BytesOf(const gpuprof_arg& arg);

  Args args_;
  uint32_t kept_ = 0;  // A bit for each of args_.
  uint32_t signature_ = 0;
  uint32_t slots_ = 0;
  bool are_all_numbers_ = false;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_ARGUMENTS_H_
