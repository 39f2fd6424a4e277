// An HTTP server on the loopback interface, which passes every request to one
// function and serves no files.
#ifndef GPUPROF_LIB_TOOLS_VIEW_HTTP_SERVER_H_
#define GPUPROF_LIB_TOOLS_VIEW_HTTP_SERVER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace gpuprof::view {

struct Request {
  std::string method;
  std::string host;  // The header Host.
  std::string path;
  // Returns the value of a parameter of the query, or "" if it is absent.
  std::function<std::string(const char* name)> parameter;
};

struct Response {
  int status = 0;
  const char* media_type = "";
  std::string body;
};

// The destructor stops the server.
class HttpServer {
 public:
  // It is called on the server's threads.
  using Handler = std::function<Response(const Request&)>;

  // A `port` of zero takes any free port.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Listen(uint16_t port,
                                                            Handler handler);
  virtual ~HttpServer() = default;
  [[nodiscard]] virtual int port() const = 0;
};

}  // namespace gpuprof::view

#endif  // GPUPROF_LIB_TOOLS_VIEW_HTTP_SERVER_H_
