// A process's reply, as tables.
#ifndef GPUPROF_LIB_TOOLS_CTL_STATUS_H_
#define GPUPROF_LIB_TOOLS_CTL_STATUS_H_

#include "analysis/framework/table.h"
#include "control.pb.h"

namespace gpuprof::ctl {

// One row: whether it records, where to, and what it has lost.
analysis::Table ProcessTable(const proto::Reply& reply);

// One row for each open scope or range, and for each thread with none.
analysis::Table ThreadsTable(const proto::Reply& reply);
analysis::Table OpenWorkTable(const proto::Reply& reply);

}  // namespace gpuprof::ctl

#endif  // GPUPROF_LIB_TOOLS_CTL_STATUS_H_
