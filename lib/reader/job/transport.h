// Distributes the reading of a job over the ranks of gpuprof-mpi. Rank 0 finds
// the files and assigns them to the ranks. It then merges their results in the
// order in which it would have read the files alone, so the output is the same.
//
// gpuprof-mpi is the version of the tool that runs as an MPI program. Its
// main() implements Transport, and passes it in JobRequest::transport. A task
// is the files that are read together, such as one process's trace.
#ifndef GPUPROF_LIB_READER_JOB_TRANSPORT_H_
#define GPUPROF_LIB_READER_JOB_TRANSPORT_H_

#include <cstddef>
#include <string>
#include <vector>

#include "reader/job/job.h"
#include "reader/job/job_files.h"

namespace gpuprof::reader {

// Passes messages between the ranks. The interface keeps MPI out of the reader.
class Transport {
 public:
  virtual ~Transport() = default;

  [[nodiscard]] virtual size_t rank() const = 0;
  [[nodiscard]] virtual size_t size() const = 0;
  // Send and Receive block. Every message is from or to rank 0.
  virtual void Send(size_t to, const std::string& bytes) = 0;
  // Returns an empty string once rank `from` has closed its side.
  virtual std::string Receive(size_t from) = 0;
};

// Runs on rank 0, and assigns the tasks round-robin. For another rank's task,
// it replaces `open` with a function that receives that rank's results. So the
// tasks must be opened in order, and on this thread.
void ScatterFiles(Transport& transport, NameTable& names,
                  std::vector<JobFiles::Task>& tasks);

// Runs on the other ranks instead of ReadJob. Reads the assigned tasks, and
// sends the results to rank 0.
void ReadAsWorker(const JobRequest& request, NameTable& names,
                  const VisitorFactory& factory);

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_JOB_TRANSPORT_H_
