// Shares the reading of a job among processes. The first finds the files and
// merges the results, in the order in which it would have read them alone; so
// the answer is the same.
#ifndef GPUPROF_LIB_READER_JOB_TRANSPORT_H_
#define GPUPROF_LIB_READER_JOB_TRANSPORT_H_

#include <cstddef>
#include <string>
#include <vector>

#include "reader/job/job.h"
#include "reader/job/job_files.h"

namespace gpuprof::reader {

class Transport {
 public:
  virtual ~Transport() = default;

  [[nodiscard]] virtual size_t own_place() const = 0;
  [[nodiscard]] virtual size_t size() const = 0;
  // Both wait. Only the first member deals with more than one other.
  virtual void Send(size_t to, const std::string& bytes) = 0;
  // Empty once that member has left.
  virtual std::string Receive(size_t from) = 0;
};

// For the first member. Parts that it gives away are then opened by listening
// to those who read them, which must be done in order and on this thread.
void ScatterFiles(Transport& team, NameTable& names, std::vector<JobFiles::Part>& parts);

// For the others, in place of ReadJob.
void ReadShare(const JobRequest& request, NameTable& names,
               const Listen& listen);

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_JOB_TRANSPORT_H_
