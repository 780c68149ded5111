#pragma once

#include <string>

#include "base/descriptor.h"
#include "nic/telemetry/decoder.h"

namespace ganglion::nic {

struct CollectorOptions {
  std::string listen;  // "192.0.2.1:2055" or "[::]:6343". Port 0 takes a free one.
  // `allowed` may be empty only on a loopback address. The clock of arrival is always followed.
  DecoderOptions decoder;
  std::string templates_path;  // Where templates and rates outlast a restart; empty for nowhere.
  int buffer_bytes = 8 << 20;  // The kernel may grant less.
};

struct CollectorCounters {
  DecoderCounters decoder;
  uint64_t kernel_drops = 0;  // Datagrams that found the socket's buffer full.
  uint64_t failed_saves = 0;
};

// Receives exports of all four protocols on one UDP socket. It never sends. For one thread.
class Collector {
 public:
  // Fails if the file of templates cannot be read or written.
  static Result<Collector> open(CollectorOptions options);

  // The next datagram, valid until the next call; null after the timeout or a signal.
  // Changed templates are saved every few seconds. A failure of that is only counted.
  Result<const Export*> receive(int timeout_ms);
  // Saves the templates if they have changed. Call it before stopping.
  Status save();

  uint16_t port() const { return port_; }
  int descriptor() const { return socket_.get(); }  // To poll among others.
  CollectorCounters counters() const;

 private:
  Collector() = default;

  Descriptor socket_;
  uint16_t port_ = 0;
  ExportDecoder decoder_;
  std::vector<uint8_t> buffer_;
  std::string templates_path_;
  std::optional<uint64_t> saved_revision_;
  int64_t saved_at_ns_ = 0;
  uint64_t failed_saves_ = 0;
};

}  // namespace ganglion::nic
