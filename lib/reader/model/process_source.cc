// Dispatches the records of one process to its visitors. An OpenOperators
// visitor, which tracks each thread's open PyTorch operators, is put before the
// other visitors.
#include "reader/model/process_source.h"

#include "reader/model/open_operators.h"

namespace gpuprof::reader {

VisitorList::VisitorList(OpenOperators& operators, const VisitorList& others)
    : visitors_(others.visitors_), operators_(&operators) {
  visitors_.insert(visitors_.begin(), &operators);
}

ProcessSummary ProcessSource::Replay(const NameTable& names,
                                     const VisitorList& visitors) const {
  OpenOperators operators(names);
  ProcessSummary summary = read(VisitorList(operators, visitors));
  if (!read_elsewhere) visitors.Dispatch(&Visitor::EndProcess, summary);
  return summary;
}

}  // namespace gpuprof::reader
