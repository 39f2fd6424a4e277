// Shows gpuprof's C++ annotations (scopes, ranges, requests, marks, counters
// and steps) on a threaded pipeline that needs no GPU. One thread loads
// batches, two process them, and the main thread collects the results.
//
//   ./cpu_pipeline && gpuprof stats cpu_pipeline.*.gpuprof
#include <algorithm>
#include <condition_variable>
#include <cstdio>
#include <gpuprof/gpuprof.hpp>
#include <mutex>
#include <numeric>
#include <optional>
#include <queue>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace {

constexpr int kBatches = 200;
constexpr int kWorkers = 2;
constexpr int kSmoothingPasses = 3;
constexpr size_t kBatchSize = 20000;

struct Batch {
  int index = 0;  // The id that links its scopes on all threads, as a request.
  std::vector<float> values;
  float median = 0;
  // A range can move between threads, so this one times the batch through all
  // three stages.
  gpuprof::Range in_flight;
};

// A bounded queue between two stages. An empty item makes its consumer finish.
class Channel {
 public:
  void Put(std::optional<Batch> item) {
    GPUPROF_SCOPE("wait for room");
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return items_.size() < 4; });
    items_.push(std::move(item));
    changed_.notify_all();
  }

  std::optional<Batch> Take() {
    GPUPROF_SCOPE("wait for batch");
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !items_.empty(); });
    std::optional<Batch> item = std::move(items_.front());
    items_.pop();
    changed_.notify_all();
    return item;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::queue<std::optional<Batch>> items_;
};

Batch Load(int index) {
  Batch batch = {index,
                 {},
                 0,
                 gpuprof::Range("batch in flight", {gpuprof::request(index)})};
  GPUPROF_SCOPE("load", gpuprof::request(index), gpuprof::items(kBatchSize));
  batch.values.resize(kBatchSize);
  std::mt19937 random(index);
  std::normal_distribution<float> noise;
  std::generate(batch.values.begin(), batch.values.end(),
                [&] { return noise(random); });
  return batch;
}

void Process(Batch& batch) {
  GPUPROF_SCOPE("process", gpuprof::request(batch.index));
  std::vector<float>& values = batch.values;
  for (int pass = 0; pass < kSmoothingPasses; ++pass) {
    GPUPROF_SCOPE("smooth", pass);
    std::adjacent_difference(values.begin(), values.end(), values.begin(),
                             [](float a, float b) { return (a + b) / 2; });
  }
  GPUPROF_SCOPE("sort");
  std::sort(values.begin(), values.end());
  batch.median = values[values.size() / 2];
}

}  // namespace

int main() {
  const gpuprof::Session session;  // Records until the end of main.
  Channel loaded;
  Channel processed;

  std::vector<std::thread> threads;
  threads.emplace_back([&] {
    gpuprof::set_thread_name("loader");
    for (int index = 0; index < kBatches; ++index) loaded.Put(Load(index));
    for (int worker = 0; worker < kWorkers; ++worker) loaded.Put(std::nullopt);
    GPUPROF_MARK("all loaded");
  });
  for (int worker = 0; worker < kWorkers; ++worker) {
    threads.emplace_back([&, worker] {
      gpuprof::set_thread_name("worker " + std::to_string(worker));
      while (std::optional<Batch> batch = loaded.Take()) {
        Process(*batch);
        processed.Put(std::move(batch));
      }
    });
  }

  double sum = 0;
  GPUPROF_STEP();
  for (int index = 0; index < kBatches; ++index) {
    if (const std::optional<Batch> batch = processed.Take()) {
      GPUPROF_COUNTER("median", batch->median);
      sum += batch->median;
    }
    GPUPROF_STEP();
  }
  for (std::thread& thread : threads) thread.join();
  std::printf("mean of %d medians: %.5f\n", kBatches, sum / kBatches);
}
