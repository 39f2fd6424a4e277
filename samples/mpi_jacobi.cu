// Shows how to profile an MPI and CUDA program with gpuprof. It solves
// Laplace's equation on a plate with one hot edge, by Jacobi iteration. Each
// rank has a band of rows on its GPU. Halo rows are exchanged through host
// memory, so MPI need not be CUDA-aware.
//
//   mpirun -n 4 ./mpi_jacobi && gpuprof stats jacobi-traces
#include <mpi.h>

#include <cmath>
#include <cstdio>
#include <gpuprof/gpuprof.hpp>
#include <string>
#include <utility>

#include "cuda_check.h"

constexpr int kWidth = 1024;
constexpr int kRows = 256;  // Per rank, not counting the two halo rows.
constexpr int kIterations = 100;
constexpr int kCheckEvery = 10;
constexpr int kThreads = 256;
constexpr size_t kRowBytes = kWidth * sizeof(float);
constexpr size_t kGridBytes = (kRows + 2) * kRowBytes;

static __global__ void HeatEdge(float* grid) {
  grid[blockIdx.x * blockDim.x + threadIdx.x] = 1;
}

static __global__ void Relax(const float* grid, float* next) {
  const unsigned x = blockIdx.x * blockDim.x + threadIdx.x;
  if (x == 0 || x == kWidth - 1) return;
  const unsigned i = (blockIdx.y + 1) * kWidth + x;
  next[i] =
      (grid[i - 1] + grid[i + 1] + grid[i - kWidth] + grid[i + kWidth]) / 4;
}

// Adds the squared differences between the grids to `sum`, with one thread per
// column.
static __global__ void SumSquaredChange(const float* grid, const float* next,
                                        float* sum) {
  const unsigned x = blockIdx.x * blockDim.x + threadIdx.x;
  float column = 0;
  for (int row = 1; row <= kRows; ++row) {
    const float change = next[row * kWidth + x] - grid[row * kWidth + x];
    column += change * change;
  }
  atomicAdd(sum, column);
}

// The finer scopes are recorded only with GPUPROF_DOMAINS=halo=2.
GPUPROF_DOMAIN(halo, "halo", 2);

namespace {

// One rank's part of the plate.
struct Band {
  int above = MPI_PROC_NULL;  // The neighbouring ranks.
  int below = MPI_PROC_NULL;
  float* grid = nullptr;
  float* next = nullptr;
  float* sum = nullptr;
  float* outgoing = nullptr;  // Pinned host memory for one row each way.
  float* incoming = nullptr;
};

int RankOnThisNode() {
  MPI_Comm node = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL,
                      &node);
  int rank = 0;
  MPI_Comm_rank(node, &rank);
  MPI_Comm_free(&node);
  return rank;
}

Band SetUp(int rank, int ranks) {
  GPUPROF_SCOPE("set up");
  int gpus = 0;
  CUDA_CHECK(cudaGetDeviceCount(&gpus));
  CUDA_CHECK(cudaSetDevice(RankOnThisNode() % gpus));
  Band band;
  if (rank > 0) band.above = rank - 1;
  if (rank + 1 < ranks) band.below = rank + 1;
  for (float** grid : {&band.grid, &band.next}) {
    CUDA_CHECK(cudaMalloc(grid, kGridBytes));
    CUDA_CHECK(cudaMemset(*grid, 0, kGridBytes));
    if (rank == 0) HeatEdge<<<kWidth / kThreads, kThreads>>>(*grid);
  }
  CUDA_CHECK(cudaMalloc(&band.sum, sizeof(float)));
  CUDA_CHECK(cudaHostAlloc(&band.outgoing, kRowBytes, cudaHostAllocDefault));
  CUDA_CHECK(cudaHostAlloc(&band.incoming, kRowBytes, cudaHostAllocDefault));
  return band;
}

// Sends one row to a neighbour, and fills a halo row from the other.
void Shift(const Band& band, size_t row, int to, size_t halo_row, int from) {
  GPUPROF_SCOPE_IN(halo, 2, "shift", gpuprof::arg("to", to));
  if (to != MPI_PROC_NULL) {
    GPUPROF_SCOPE("download row", gpuprof::bytes(kRowBytes));
    CUDA_CHECK(cudaMemcpy(band.outgoing, band.grid + row * kWidth, kRowBytes,
                          cudaMemcpyDeviceToHost));
  }
  MPI_Sendrecv(band.outgoing, kWidth, MPI_FLOAT, to, 0, band.incoming, kWidth,
               MPI_FLOAT, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (from != MPI_PROC_NULL) {
    GPUPROF_SCOPE("upload row", gpuprof::bytes(kRowBytes));
    CUDA_CHECK(cudaMemcpy(band.grid + halo_row * kWidth, band.incoming,
                          kRowBytes, cudaMemcpyHostToDevice));
  }
}

float Residual(const Band& band) {
  GPUPROF_SCOPE("residual");
  CUDA_CHECK(cudaMemset(band.sum, 0, sizeof(float)));
  SumSquaredChange<<<kWidth / kThreads, kThreads>>>(band.grid, band.next,
                                                    band.sum);
  float sum = 0;
  CUDA_CHECK(cudaMemcpy(&sum, band.sum, sizeof(sum), cudaMemcpyDeviceToHost));
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  return std::sqrt(sum);
}

void Iterate(Band& band) {
  {
    // Each cell is read and written once, and takes 4 operations.
    GPUPROF_SCOPE("relax", gpuprof::bytes(kRowBytes * kRows * 2),
                  gpuprof::flops<float>(4 * kRows * kWidth));
    Relax<<<dim3(kWidth / kThreads, kRows), kThreads>>>(band.grid, band.next);
    CUDA_CHECK(cudaGetLastError());
  }
  std::swap(band.grid, band.next);
  GPUPROF_SCOPE("halo exchange");
  Shift(band, 1, band.above, kRows + 1, band.below);
  Shift(band, kRows, band.below, 0, band.above);
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  gpuprof::Options options;
  options.output = "jacobi-traces";  // A folder, with a file for each rank.
  gpuprof::start(options);
  gpuprof::set_metadata("rows per rank", std::to_string(kRows));

  Band band = SetUp(rank, ranks);
  float residual = 0;
  for (int iteration = 1; iteration <= kIterations; ++iteration) {
    GPUPROF_STEP();
    GPUPROF_SCOPE("iteration", iteration);
    Iterate(band);
    if (iteration % kCheckEvery == 0) {
      residual = Residual(band);
      GPUPROF_COUNTER("residual", residual);
    }
  }

  gpuprof::stop();
  if (rank == 0) {
    std::printf("residual after %d iterations: %.4f\n", kIterations, residual);
  }
  MPI_Finalize();
}
