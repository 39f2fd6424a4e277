// Implements HttpServer with CivetWeb.
#include "tools/view/http_server.h"

#include <civetweb.h>

#include <exception>
#include <utility>

#include "absl/strings/str_cat.h"

namespace gpuprof::view {
namespace {

Request RequestOf(const mg_connection* connection) {
  const mg_request_info& info = *mg_get_request_info(connection);
  const auto text_of = [](const char* text) {
    return std::string(text == nullptr ? "" : text);
  };
  return {text_of(info.request_method),
          text_of(mg_get_header(connection, "Host")), text_of(info.local_uri),
          [query = text_of(info.query_string)](const char* name) {
            std::string value(query.size() + 1, '\0');
            const int size = mg_get_var(query.data(), query.size(), name,
                                        value.data(), value.size());
            return value.substr(0, size < 0 ? 0 : size);
          }};
}

class CivetWebServer final : public HttpServer {
 public:
  CivetWebServer(uint16_t port, Handler handler)
      : handler_(std::move(handler)) {
    const std::string address = absl::StrCat("127.0.0.1:", port);
    const char* options[] = {"listening_ports", address.c_str(), "num_threads",
                             "8", nullptr};
    mg_callbacks callbacks = {};
    callbacks.begin_request = Serve;
    mg_init_library(0);
    context_ = mg_start(&callbacks, this, options);
  }
  CivetWebServer(const CivetWebServer&) = delete;
  CivetWebServer& operator=(const CivetWebServer&) = delete;
  ~CivetWebServer() override {
    if (context_ != nullptr) mg_stop(context_);
    mg_exit_library();
  }

  // Returns zero if the server could not start.
  [[nodiscard]] int port() const override {
    mg_server_port listening = {};
    if (context_ != nullptr) mg_get_server_ports(context_, 1, &listening);
    return listening.port;
  }

 private:
  // A result other than zero keeps CivetWeb from handling the request itself.
  static int Serve(mg_connection* connection) {
    const auto* self = static_cast<const CivetWebServer*>(
        mg_get_user_data(mg_get_context(connection)));
    Response response;
    try {
      response = self->handler_(RequestOf(connection));
    } catch (const std::exception& error) {
      response = {500, "text/plain", error.what()};
    }
    // The address holds the token, so it must not be sent as a referrer.
    const std::string head = absl::StrCat(
        "HTTP/1.1 ", response.status, " ",
        mg_get_response_code_text(connection, response.status),
        "\r\nContent-Type: ", response.media_type,
        "; charset=utf-8\r\nContent-Length: ", response.body.size(),
        "\r\nCache-Control: no-store\r\nReferrer-Policy: no-referrer\r\n"
        "X-Content-Type-Options: nosniff\r\nConnection: close\r\n\r\n");
    mg_write(connection, head.data(), head.size());
    mg_write(connection, response.body.data(), response.body.size());
    return response.status;
  }

  Handler handler_;
  mg_context* context_ = nullptr;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Listen(
    uint16_t port, Handler handler) {
  auto server = std::make_unique<CivetWebServer>(port, std::move(handler));
  if (server->port() != 0) return server;
  return absl::UnavailableError(
      absl::StrCat("cannot listen on 127.0.0.1:", port,
                   "; choose another port, or leave out --port"));
}

}  // namespace gpuprof::view
