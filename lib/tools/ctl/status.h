// Converts the reply that a process sent over its control socket into the
// tables that `gpuprof ctl` prints.
#ifndef GPUPROF_LIB_TOOLS_CTL_STATUS_H_
#define GPUPROF_LIB_TOOLS_CTL_STATUS_H_

#include "analysis/framework/table.h"
#include "control.pb.h"

namespace gpuprof::ctl {

// One row: whether the process is recording, its trace file, and how many
// events it has dropped.
analysis::Table ProcessTable(const proto::Reply& reply);

// One row for each scope (a named interval that nests on its thread) or range
// (one that need not nest) that has begun and not ended, and for each thread
// with no open scope.
analysis::Table ThreadsTable(const proto::Reply& reply);
// One row for each frame of each Python thread.
analysis::Table PythonStacksTable(const proto::Reply& reply);
// One row for the oldest unfinished work in each GPU stream.
analysis::Table OpenWorkTable(const proto::Reply& reply);
// One row for each domain (GPUPROF_DOMAIN) that the program has used.
analysis::Table DomainsTable(const proto::Reply& reply);

}  // namespace gpuprof::ctl

#endif  // GPUPROF_LIB_TOOLS_CTL_STATUS_H_
