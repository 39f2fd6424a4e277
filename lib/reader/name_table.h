// The names of a whole job, as people read them.
#ifndef GPUPROF_LIB_READER_NAME_TABLE_H_
#define GPUPROF_LIB_READER_NAME_TABLE_H_

#include <deque>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "format/records.h"

namespace gpuprof::reader {

// Ids count up from zero.
class NameTable {
 public:
  format::NameId Intern(absl::string_view name);
  // Demangles it.
  format::NameId InternKernel(absl::string_view name);
  // Takes off a suffix like _v7000.
  format::NameId InternCall(absl::string_view name);

  const std::string& operator[](format::NameId id) const { return names_[id]; }

 private:
  std::deque<std::string> names_;
  absl::flat_hash_map<absl::string_view, format::NameId> ids_;
  absl::flat_hash_map<std::string, format::NameId> kernels_;
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_NAME_TABLE_H_
