// Tests how a process names and creates its trace file: default names,
// placeholders, overwriting, and the rank from a launcher's environment
// variables.
#include "common/trace_files/output_name.h"

#include <cstdlib>

#include "common/identity/process_info.h"
#include "support/read_back.h"

namespace gpuprof::common {
namespace {

using testing::HasSubstr;
using OutputNaming = test::FolderTest;

// Returns the trace path, or the error, for the program "my app" with pid 42 on
// the host "node". `output` is the option of that name, in which %h is the
// host, %p the pid, %r the rank and %q{X} the environment variable X. `ranks`
// is the size of the job.
std::string Resolved(const char* output, std::optional<uint32_t> rank = {},
                     std::optional<uint32_t> ranks = {}) {
  const absl::StatusOr<OutputName> name =
      ResolveOutput(output, {42, "node", "my app", rank, ranks});
  return name.ok() ? name->path : name.status().ToString();
}

TEST_F(OutputNaming, GivesEachProcessItsOwnFile) {
  setenv("JOB", "7", 1);
  EXPECT_EQ(Resolved(""), "my_app.node.42.gpuprof");
  EXPECT_EQ(Resolved("out", 3), "out/my_app.rank3.node.42.gpuprof");
  EXPECT_EQ(Resolved("run.gpuprof"), "run.gpuprof");
  EXPECT_EQ(Resolved("run.gpuprof", 0, 1), "run.gpuprof");
  EXPECT_EQ(Resolved("run.gpuprof", 3, 4), "run.rank3.gpuprof");
  EXPECT_EQ(Resolved("%h.gpuprof", 3), "node.rank3.gpuprof");
  EXPECT_EQ(Resolved("%q{JOB}.gpuprof", 3, 4), "7.rank3.gpuprof");
  EXPECT_EQ(Resolved("%h-%p-%r-%q{JOB}-%%r.gpuprof", 3, 4),
            "node-42-3-7-%r.gpuprof");
}

TEST_F(OutputNaming, RejectsBadPlaceholders) {
  for (const char* output : {"%x.gpuprof", "a%", "%q", "%q{JOB"}) {
    EXPECT_THAT(Resolved(output), HasSubstr("unknown placeholder; use %h"))
        << output;
  }
  EXPECT_THAT(Resolved("%q{NO_SUCH_VARIABLE}"),
              HasSubstr("NO_SUCH_VARIABLE, which is not set"));
}

// The second argument of Create is `overwrite`.
TEST_F(OutputNaming, DoesNotOverwriteAFileThatIsBeingWritten) {
  absl::StatusOr<OutputFile> first = OutputFile::Create(kTrace, true);
  ASSERT_TRUE(first->Append("first").ok());
  EXPECT_TRUE(absl::IsAlreadyExists(OutputFile::Create(kTrace, true).status()));
  EXPECT_EQ(test::ReadFile(kTrace), "first");
  first->Close();
  EXPECT_TRUE(OutputFile::Create(kTrace, true).ok());
  EXPECT_EQ(test::ReadFile(kTrace), "");
}

// Each variable takes precedence over those before it, unless its value is not
// a number.
TEST_F(OutputNaming, TheInnermostLauncherDeterminesTheRank) {
  EXPECT_EQ(DescribeThisProcess().rank, std::nullopt);
  uint32_t rank = 0;
  setenv("SLURM_STEP_ID", "0", 1);
  for (const char* variable :
       {"SLURM_PROCID", "FLUX_TASK_RANK", "PALS_RANKID", "PMIX_RANK",
        "PMI_RANK", "MV2_COMM_WORLD_RANK", "OMPI_COMM_WORLD_RANK", "RANK"}) {
    setenv(variable, std::to_string(++rank).c_str(), 1);
    EXPECT_EQ(DescribeThisProcess().rank, rank) << variable;
  }
  setenv("RANK", "captain", 1);
  setenv("OMPI_COMM_WORLD_SIZE", "16", 1);
  EXPECT_EQ(DescribeThisProcess().rank, rank - 1);
  EXPECT_EQ(DescribeThisProcess().world_size, 16);
}

}  // namespace
}  // namespace gpuprof::common
