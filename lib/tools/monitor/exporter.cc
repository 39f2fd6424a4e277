// The Prometheus endpoint of `gpuprof monitor --listen`. prometheus-cpp's HTTP
// server answers each scrape with the metrics that the sampling loop published
// last.
#include "tools/monitor/exporter.h"

#include <arpa/inet.h>
#include <prometheus/collectable.h>
#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>

#include <exception>
#include <mutex>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace gpuprof::monitor {
namespace {

// Hands the metrics from the sampling loop to the server's threads.
// Thread-safe.
class LatestMetrics final : public prometheus::Collectable {
 public:
  [[nodiscard]] std::vector<prometheus::MetricFamily> Collect() const override {
    const std::scoped_lock lock(mutex_);
    return families_;
  }
  void Set(std::vector<prometheus::MetricFamily> families) {
    const std::scoped_lock lock(mutex_);
    families_ = std::move(families);
  }

 private:
  mutable std::mutex mutex_;
  std::vector<prometheus::MetricFamily> families_;
};

class Server final : public Exporter {
 public:
  Server(std::string host, uint32_t port)
      : host_(std::move(host)),
        // By default a silent client would occupy a server thread for 30 s.
        exposer_({"listening_ports", absl::StrCat(host_, ":", port),
                  "num_threads", "4", "request_timeout_ms", "5000"}) {
    exposer_.RegisterCollectable(latest_);
  }

  [[nodiscard]] std::string url() const override {
    return absl::StrCat("http://", host_, ":",
                        exposer_.GetListeningPorts().at(0), "/metrics");
  }

  void Publish(const std::vector<Family>& families) override {
    using prometheus::MetricType;
    std::vector<prometheus::MetricFamily> all;
    all.reserve(families.size());
    for (const Family& family : families) {
      all.push_back(
          {family.name,
           family.help,
           family.is_counter ? MetricType::Counter : MetricType::Gauge,
           {}});
      for (const auto& [labels, value] : family.series) {
        prometheus::ClientMetric& metric = all.back().metric.emplace_back();
        for (const auto& [key, text] : labels) {
          metric.label.push_back({key, text});
        }
        metric.counter.value = metric.gauge.value = value;
      }
    }
    latest_->Set(std::move(all));
  }

 private:
  std::string host_;
  std::shared_ptr<LatestMetrics> latest_ = std::make_shared<LatestMetrics>();
  prometheus::Exposer exposer_;
};

// Whether `host` is an IPv4 address or a bracketed IPv6 address. The HTTP
// server would also accept lists and host names, which --listen does not offer.
bool IsNumericAddress(absl::string_view host) {
  in6_addr ignored = {};
  const bool is_v6 =
      absl::ConsumePrefix(&host, "[") && absl::ConsumeSuffix(&host, "]");
  return inet_pton(is_v6 ? AF_INET6 : AF_INET, std::string(host).c_str(),
                   &ignored) == 1;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Exporter>> Exporter::Listen(
    absl::string_view address) {
  const size_t colon = address.rfind(':');
  const bool has_host = colon != absl::string_view::npos;
  std::string host(has_host ? address.substr(0, colon) : "");
  if (host.empty() || host == "localhost") host = "127.0.0.1";
  uint32_t port = 0;
  if (!absl::SimpleAtoi(address.substr(has_host ? colon + 1 : 0), &port) ||
      port > UINT16_MAX || !IsNumericAddress(host)) {
    return absl::InvalidArgumentError(
        absl::StrCat("the value is \"", address,
                     "\", but must be a port, or an address and a port, as in "
                     "127.0.0.1:9400"));
  }
  try {
    return std::make_unique<Server>(host, port);
  } catch (const std::exception&) {
    return absl::UnavailableError(
        absl::StrCat("cannot listen on ", host, ":", port,
                     "; the port may be taken, or the address may not belong "
                     "to this machine"));
  }
}

}  // namespace gpuprof::monitor
