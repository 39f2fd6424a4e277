// Finds the journals that this user's dead processes have left in /dev/shm, and
// keeps them from piling up. layout.h explains what a journal is.
#ifndef GPUPROF_LIB_RECORD_JOURNAL_LEFTOVERS_H_
#define GPUPROF_LIB_RECORD_JOURNAL_LEFTOVERS_H_

#include <optional>
#include <string>
#include <vector>

#include "common/os/file_descriptor.h"

namespace gpuprof::recorder {

inline constexpr char kJournalFolder[] = "/dev/shm";

// Returns a name for this process's journal, which no one can predict.
std::string NewJournalPath();

// Returns the paths of this user's journals, of live and dead processes.
std::vector<std::string> ListJournals();

// When the journal at `path` was created, on CLOCK_MONOTONIC.
uint64_t CreationTimeOf(const std::string& path);

// Opens and locks a journal. Returns nullopt if its process is alive, if it
// belongs to another user, or if it has been deleted. With `wait`, first waits
// for any other process that is recovering it.
std::optional<common::FileDescriptor> ClaimJournal(const std::string& path,
                                                   bool wait);

// Deletes the journals of dead processes that have nothing to recover, are over
// a week old, or are the oldest beyond a limit on their number and total size.
void PruneLeftoverJournals();

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_JOURNAL_LEFTOVERS_H_
