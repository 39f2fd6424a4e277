// Lets `gpuprof monitor` have every rank of a job save its ring buffer, on any
// number of hosts. A process that writes both a summary and a ring buffer looks
// once a second for a file beside its summary, and saves a snapshot whenever
// that file has been touched.
#ifndef GPUPROF_LIB_RECORD_SESSION_SNAPSHOT_REQUESTS_H_
#define GPUPROF_LIB_RECORD_SESSION_SNAPSHOT_REQUESTS_H_

namespace gpuprof::session {

// Starts the thread that does so, unless it is running. Requires the session's
// mutex.
void WatchForSnapshotRequests();
// Call in a forked child, which does not have that thread.
void ResetSnapshotRequestsAfterFork();

}  // namespace gpuprof::session

#endif  // GPUPROF_LIB_RECORD_SESSION_SNAPSHOT_REQUESTS_H_
