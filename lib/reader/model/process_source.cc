// Dispatches the records of one process to its visitors. An OpenScopes visitor,
// which tracks each thread's open scopes, is put before the other visitors.
#include "reader/model/process_source.h"

#include "reader/model/open_scopes.h"

namespace gpuprof::reader {

VisitorList::VisitorList(OpenScopes& open_scopes, const VisitorList& others)
    : visitors_(others.visitors_), open_scopes_(&open_scopes) {
  visitors_.insert(visitors_.begin(), &open_scopes);
}

ProcessSummary ProcessSource::Replay(const NameTable& names,
                                     const VisitorList& visitors) const {
  OpenScopes open_scopes(names);
  ProcessSummary summary = read(VisitorList(open_scopes, visitors));
  if (!read_elsewhere) visitors.Dispatch(&Visitor::EndProcess, summary);
  return summary;
}

}  // namespace gpuprof::reader
