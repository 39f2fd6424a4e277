// Tests how the reader's NameTable normalizes names: C++ demangling for
// kernels, and removal of CUPTI's version suffix from runtime API calls.
#include "reader/model/name_table.h"

#include <gtest/gtest.h>

#include <string>

namespace gpuprof::reader {
namespace {

TEST(NameTable, DemanglesKernelsAndStripsApiVersionSuffixes) {
  NameTable names;
  EXPECT_EQ(names[names.InternKernel("_Z5saxpyPdi")], "saxpy(double*, int)");
  EXPECT_EQ(names[names.InternKernel("f")], "f");
  EXPECT_EQ(names[names.InternKernel("_Znonsense")], "_Znonsense");
  EXPECT_EQ(names[names.InternCall("cudaLaunchKernelExC_v11060")],
            "cudaLaunchKernelExC");
  EXPECT_EQ(names[names.InternCall("cuMemAlloc_v2")], "cuMemAlloc_v2");
  EXPECT_EQ(names[names.InternCall("12345")], "12345");
  const std::string word(3000, 'k');
  EXPECT_EQ(names[names.InternKernel("_Z3000" + word + "v")], word + "()");
}

}  // namespace
}  // namespace gpuprof::reader
