#include "server/http.h"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <future>
#include <mutex>
#include <set>
#include <thread>

#include "base/log.h"
#include "base/network.h"
#include "base/signals.h"
#include "base/stack.h"
#include "base/strings.h"
#include "base/units.h"

namespace candor::server {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using namespace std::chrono_literals;

// With the executor spelled out, these compile in much less time.
using Executor = asio::io_context::executor_type;
using Socket = asio::basic_stream_socket<tcp, Executor>;
using Timer = asio::steady_timer::rebind_executor<Executor>::other;
using Completion = std::function<void(error_code, std::size_t)>;

constexpr std::size_t max_connections = 1024;
constexpr std::size_t max_refusals =
    256;  // Connections past the limit that are being told so. Further ones just close.
constexpr std::size_t max_header_bytes = 32 * KiB;
constexpr std::size_t buffer_bytes = 60 * KiB;  // Beast throws at a trailer field of 64 KiB.
constexpr auto idle_time = 300s;
constexpr auto read_time = 30s;  // For the header, and for each `buffer_bytes` of the body.
constexpr auto write_time = 300s;
constexpr auto linger_time = 5s;

class Connection;

// All but `handle` belongs to the thread that runs `io`.
struct Site {
  asio::io_context io{1};
  std::function<void(Exchange&)> handle;
  std::set<std::shared_ptr<Connection>> connections;
  bool is_draining = false;

  void stop_if_drained() {
    if (is_draining && connections.empty()) io.stop();
  }
};

// The socket, the timer and the buffer belong to the I/O thread. The handler's thread hands it one operation at a time
// and waits for the outcome, so the two never touch the parser or the response at once.
class Connection final : public Exchange, public std::enable_shared_from_this<Connection> {
 public:
  Connection(Site& site, Socket socket) : site_(site), socket_(std::move(socket)), timer_(site.io) {}

  void await_request() {
    parser_.emplace();
    parser_->header_limit(max_header_bytes);
    parser_->body_limit(std::numeric_limits<std::uint64_t>::max());
    response_ = {};
    if (buffer_.size() > 0) return read_header();
    is_idle_ = true;
    close_after(idle_time);
    socket_.async_wait(Socket::wait_read, [this, self = shared_from_this()](error_code error) {
      is_idle_ = false;
      error ? close() : read_header();
    });
  }

  // Answers from the I/O thread, and closes.
  void refuse(int status, std::string_view message) {
    response_ = {};
    if (status == 503) add_header("Retry-After", "1");
    const auto bytes = std::make_shared<std::string>(error_response(status, message));
    send(*bytes, [this, self = shared_from_this(), bytes](error_code /*error*/, std::size_t /*count*/) { linger(); });
  }

  void close_if_idle() {
    if (is_idle_) close();
  }

  void close() {
    error_code ignored;
    std::ignore = socket_.close(ignored);
    timer_.cancel();
    std::vector<std::function<void()>> actions;
    {
      const std::lock_guard lock(mutex_);
      is_gone_ = true;
      actions.swap(disconnect_actions_);
    }
    for (const auto& action : actions) action();
    if (handler_.joinable()) return;
    site_.connections.erase(shared_from_this());
    site_.stop_if_drained();
  }

  std::string_view method() const override { return parser_->get().method_string(); }
  std::string_view path() const override {
    const std::string_view target = parser_->get().target();
    return target.substr(0, target.find('?'));
  }
  std::string_view header(std::string_view name) const override { return parser_->get()[name]; }

  void read_body(std::uint64_t limit_bytes, FunctionRef<void(std::span<const std::byte>)> sink) override {
    const auto check_size = [&](std::uint64_t size_bytes) {
      if (size_bytes <= limit_bytes) return;
      transmit(error_response(413, "the request's body is larger than the limit of " + format_bytes(limit_bytes)));
      throw Stopped(Stopped::By::closed_pipe);
    };
    check_size(parser_->content_length().value_or(0));
    if (parser_->is_done()) return;
    if (equal_ignoring_case(header("Expect"), "100-continue")) transmit("HTTP/1.1 100 Continue\r\n\r\n");
    std::vector<std::byte> piece(buffer_bytes);
    for (std::uint64_t total_bytes = 0; !parser_->is_done();) {
      http::buffer_body::value_type& body = parser_->get().body();
      body.data = piece.data();
      body.size = piece.size();
      if (const error_code error = perform([this](Completion done) { read_piece(std::move(done)); })) {
        transmit(error_response(400, "the request's body cannot be read: " + error.message()));
        throw Stopped(Stopped::By::closed_pipe);
      }
      const std::size_t count = piece.size() - body.size;
      total_bytes += count;
      check_size(total_bytes);
      sink(std::span(piece).first(count));
    }
  }

  void on_disconnect(std::function<void()> action) override {
    {
      const std::lock_guard lock(mutex_);
      if (!is_gone_) return disconnect_actions_.push_back(std::move(action));
    }
    action();
  }

  void add_header(std::string_view name, std::string_view value) override {
    std::string printable(value);
    for (char& c : printable) {
      if (c < ' ' || c > '~') c = c == '\n' ? ' ' : '?';
    }
    response_.headers += fmt::format("{}: {}\r\n", name, trim(printable));
  }

  void respond(int status, std::string_view content_type, std::string_view body) override {
    response_.keeps_alive = parser_->is_done() && parser_->keep_alive();
    if (status != 204) add_header("Content-Length", std::to_string(body.size()));
    transmit(head(status, content_type).append(has_body() ? body : ""));
  }

  void begin_stream(std::string_view content_type) override {
    response_.is_streaming = true;
    response_.is_chunked = parser_->get().version() >= 11;
    response_.keeps_alive = response_.is_chunked && parser_->is_done() && parser_->keep_alive();
    if (response_.is_chunked) add_header("Transfer-Encoding", "chunked");
    add_header("Cache-Control", "no-cache");
    add_header("X-Accel-Buffering", "no");
    transmit(head(200, content_type));
  }

  void write(std::string_view bytes) override {
    if (bytes.empty() || !has_body()) return;
    transmit(response_.is_chunked ? fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes) : std::string(bytes));
  }

  bool is_streaming() const override { return response_.is_streaming; }

 private:
  struct Response {
    std::string headers;
    bool has_begun = false, is_streaming = false, is_chunked = false, keeps_alive = false;
  };

  bool has_body() const { return !parser_ || parser_->get().method() != http::verb::head; }

  std::string head(int status, std::string_view content_type) {
    response_.has_begun = true;
    if (!content_type.empty()) add_header("Content-Type", content_type);
    add_header("Connection", response_.keeps_alive ? "keep-alive" : "close");
    const std::string_view reason = http::obsolete_reason(http::int_to_status(status));
    return fmt::format("HTTP/1.1 {} {}\r\nServer: candor/" CANDOR_VERSION "\r\n{}\r\n", status, reason,
                       response_.headers);
  }

  std::string error_response(int status, std::string_view message) {
    const std::string body = fmt::format(R"({{"error":"{}"}})", message);
    add_header("Content-Length", std::to_string(body.size()));
    return head(status, "application/json; charset=utf-8").append(has_body() ? body : "");
  }

  // On the handler's thread.

  error_code perform(const std::function<void(Completion)>& operation) {
    const auto outcome = std::make_shared<std::promise<error_code>>();
    std::future<error_code> future = outcome->get_future();
    asio::post(site_.io, [operation, outcome] {
      operation([outcome](error_code error, std::size_t /*count*/) { outcome->set_value(error); });
    });
    return future.get();
  }

  void transmit(const std::string& bytes) {
    if (perform([&](Completion done) { send(bytes, std::move(done)); })) throw Stopped(Stopped::By::closed_pipe);
  }

  void run_handler() {
    try {
      try {
        site_.handle(*this);
      } catch (const Stopped&) {
        throw;
      } catch (const std::exception& error) {
        log::error(error.what());
        if (response_.has_begun) throw;
      }
      if (!response_.has_begun) transmit(error_response(500, "the server failed to answer; its log says why"));
      if (response_.is_chunked && has_body()) transmit("0\r\n\r\n");
    } catch (const std::exception&) {
      response_.keeps_alive = false;
    }
  }

  // On the I/O thread.

  void close_after(std::chrono::seconds time) {
    timer_.expires_after(time);
    timer_.async_wait([this, self = shared_from_this()](error_code error) {
      if (!error && timer_.expiry() <= Timer::clock_type::now()) close();
    });
  }

  void lift_deadline() { timer_.expires_at(Timer::time_point::max()); }

  void send(const std::string& bytes, Completion done) {
    close_after(write_time);
    asio::async_write(socket_, asio::buffer(bytes),
                      [this, done = std::move(done)](error_code error, std::size_t count) {
                        lift_deadline();
                        if (error) close();
                        done(error, count);
                      });
  }

  void read_header() {
    close_after(read_time);
    http::async_read_header(
        socket_, buffer_, *parser_, Completion([this, self = shared_from_this()](error_code error, std::size_t) {
          lift_deadline();
          if (!error) return start_handler();
          if (error == http::error::end_of_stream || !socket_.is_open()) return close();
          if (error != http::error::header_limit)
            return refuse(400, "this is not an HTTP/1.1 request: " + error.message());
          refuse(431, "the request's header is larger than the limit of " + format_bytes(max_header_bytes));
        }));
  }

  void read_piece(Completion done) {
    close_after(read_time);
    buffer_.reserve(buffer_bytes);
    http::async_read(socket_, buffer_, *parser_,
                     Completion([this, done = std::move(done)](error_code error, std::size_t count) {
                       lift_deadline();
                       if (error == http::error::need_buffer) error = {};
                       if (!error && parser_->is_done()) watch_for_disconnect();
                       done(error, count);
                     }));
  }

  // Only reading shows that a client has gone. What it sends meanwhile is its next request.
  void watch_for_disconnect() {
    socket_.async_wait(Socket::wait_read, [this, self = shared_from_this(), number = answered_](error_code error) {
      if (number != answered_ || buffer_.size() == buffer_bytes) return;
      if (!error) buffer_.commit(socket_.read_some(buffer_.prepare(buffer_bytes - buffer_.size()), error));
      if (error && error != asio::error::would_block) return close();
      watch_for_disconnect();
    });
  }

  void start_handler() {
    if (parser_->is_done()) watch_for_disconnect();
    try {
      // The site holds this connection until the thread is joined.
      handler_ = std::thread([this] {
        with_full_stack([this] { run_handler(); });
        asio::post(site_.io, [this] { finish_request(); });
      });
    } catch (const std::system_error&) {
      ++answered_;
      refuse(503, "the server cannot start another thread");
    }
  }

  void finish_request() {
    const auto self = shared_from_this();
    handler_.join();
    ++answered_;
    disconnect_actions_.clear();
    error_code error;
    if (socket_.cancel(error) || (site_.is_draining && parser_->is_done())) return close();
    response_.keeps_alive ? await_request() : linger();
  }

  // Closing with unread input would reset the connection, and the client might never see the answer.
  void linger() {
    error_code error;
    if (socket_.shutdown(Socket::shutdown_send, error)) return close();
    close_after(linger_time);
    discard_input();
  }

  void discard_input() {
    buffer_.clear();
    socket_.async_read_some(
        buffer_.prepare(buffer_bytes),
        [this, self = shared_from_this()](error_code error, std::size_t) { error ? close() : discard_input(); });
  }

  Site& site_;
  Socket socket_;
  Timer timer_;
  boost::beast::flat_buffer buffer_{buffer_bytes};
  std::optional<http::request_parser<http::buffer_body>> parser_;
  Response response_;
  std::thread handler_;
  std::uint64_t answered_ = 0;
  bool is_idle_ = false;

  std::mutex mutex_;  // For the two below.
  bool is_gone_ = false;
  std::vector<std::function<void()>> disconnect_actions_;
};

}  // namespace

struct HttpServer::State {
  Site site;
  asio::basic_socket_acceptor<tcp, Executor> acceptor{site.io};
  Timer pause{site.io};
  tcp::endpoint address;

  void accept() {
    acceptor.async_wait(Socket::wait_read, [this](error_code /*error*/) {
      if (site.is_draining) return;
      if (const auto descriptor = network::accept_connection(acceptor.native_handle())) {
        admit(Socket(site.io, address.protocol(), *descriptor));
        return accept();
      }
      // Without a free descriptor, the listener stays readable.
      pause.expires_after(10ms);
      pause.async_wait([this](error_code /*error*/) { accept(); });
    });
  }

  void admit(Socket socket) {
    const std::size_t count = site.connections.size();
    if (count >= max_connections + max_refusals) return;
    error_code ignored;
    std::ignore = socket.set_option(tcp::no_delay(true), ignored);
    std::ignore = socket.non_blocking(true, ignored);
    const auto connection = std::make_shared<Connection>(site, std::move(socket));
    site.connections.insert(connection);
    if (count < max_connections) return connection->await_request();
    connection->refuse(503, fmt::format("the server is at its limit of {} connections", max_connections));
  }
};

HttpServer::HttpServer(const std::string& host, std::uint16_t port) : state_(std::make_unique<State>()) {
  constexpr std::size_t other_files = 1024;
  network::allow_open_files(max_connections + max_refusals + other_files);
  try {
    tcp::resolver resolver(state_->site.io);
    const auto found = resolver.resolve(host, std::to_string(port), tcp::resolver::passive);
    // IPv4 first: clients that are told "localhost" all try it.
    const auto v4 =
        std::find_if(found.begin(), found.end(), [](const auto& entry) { return entry.endpoint().address().is_v4(); });
    const tcp::endpoint wanted = *(v4 != found.end() ? v4 : found.begin());
    if (wanted.address().is_unspecified() && port != 0) {
      // Windows and macOS would let another server keep this port on loopback, and with it every local client.
      decltype(state_->acceptor) trial(state_->site.io, tcp::v4(), network::open_socket(tcp::v4().family()));
      error_code error;
      if (trial.bind({asio::ip::address_v4::loopback(), port}, error) == asio::error::address_in_use)
        throw boost::system::system_error(error);
    }
    auto& acceptor = state_->acceptor;
    acceptor.assign(wanted.protocol(), network::open_socket(wanted.protocol().family()));
    acceptor.non_blocking(true);
    acceptor.bind(wanted);
    acceptor.listen();
    state_->address = acceptor.local_endpoint();
  } catch (const boost::system::system_error& error) {
    const std::string cause = fmt::format("cannot listen on {}:{}: {}", host, port, to_lower(error.code().message()));
    if (error.code() == asio::error::address_in_use) throw AddressInUse(cause);
    throw Error(cause, "choose an address of this machine with --host, and a port above 1023 with --port");
  }
}

HttpServer::~HttpServer() = default;

std::uint16_t HttpServer::port() const { return state_->address.port(); }
bool HttpServer::is_loopback() const { return state_->address.address().is_loopback(); }

void HttpServer::run(std::function<void(Exchange&)> handle, std::function<void()> on_drain) {
  Site& site = state_->site;
  site.handle = std::move(handle);
  const auto for_each_connection = [&](void (Connection::*action)()) {
    for (const auto& connection : std::set(site.connections)) (*connection.*action)();
  };
  asio::signal_set signals(site.io, SIGINT, SIGTERM);
  signals.async_wait([&](error_code /*error*/, int /*signal*/) {
    on_drain();
    site.is_draining = true;
    state_->acceptor.close();
    for_each_connection(&Connection::close_if_idle);
    site.stop_if_drained();
    signals.async_wait([&](error_code /*error*/, int /*signal*/) {
      signals.clear();  // A third ends the process.
      for_each_connection(&Connection::close);
    });
  });
  state_->accept();
  const auto until_stopped = asio::make_work_guard(site.io);
  site.io.run();
}

}  // namespace candor::server
