#include "nic/capture/reader.h"

#include "base/text.h"

namespace ganglion::nic {

CaptureReader::CaptureReader(std::string name, InputBuffer input,
                             std::unique_ptr<CaptureFormat> format)
    : name_(std::move(name)), input_(std::move(input)), format_(std::move(format)) {}

Result<CaptureReader> CaptureReader::open(const std::string& path) {
  const std::string name = path == "-" ? "standard input" : path;
  auto input = InputBuffer::open(path);
  if (!input.ok()) return input.status().within(name);
  GANGLION_TRY(input->fill(4).within(name));

  const Bytes magic = input->window();
  if (magic.size() < 4 && !input->damage().empty()) return invalid("{}: {}", name, input->damage());
  if (magic.empty()) return invalid("{} is empty", name);
  auto format = magic.size() >= 4 ? recognise_pcap(magic) : nullptr;
  if (!format && magic.size() >= 4) format = recognise_pcapng(magic);
  if (!format) return invalid("{} is not a pcap or pcapng capture, plain or gzip", name);
  return CaptureReader(name, *std::move(input), std::move(format));
}

Result<size_t> CaptureReader::decode_window() {
  while (true) {
    const Bytes window = input_.window();
    if (window.size() < format_->header_size()) return format_->header_size();
    GANGLION_ASSIGN(const size_t size, format_->record_size(window));
    if (window.size() < size) return size;
    GANGLION_ASSIGN(const auto frame, format_->decode(window.first(size)));
    input_.consume(size);
    ++records_;
    if (frame) {
      frames_.push_back(*frame);
      ++packets_;
    }
  }
}

Status CaptureReader::stop(const std::string& cause, bool fatal) {
  ended_ = true;
  if (fatal) return invalid("{}: {}", name_, cause);
  warning_ = fmt::format("{}: {}; only the {} packets before that point were read", name_, cause,
                         with_commas(packets_));
  return {};
}

Result<std::span<const Frame>> CaptureReader::read() {
  frames_.clear();
  while (!ended_) {
    const Result<size_t> needed = decode_window();
    if (!needed.ok()) {
      GANGLION_TRY(stop("the capture is corrupt: " + needed.status().message(), packets_ == 0));
      break;
    }
    if (!frames_.empty()) break;
    GANGLION_TRY(input_.fill(*needed).within(name_));
    if (input_.window().size() >= *needed) continue;

    ended_ = true;
    if (!input_.damage().empty()) {
      GANGLION_TRY(stop(input_.damage(), records_ == 0));
    } else if (!input_.window().empty()) {
      GANGLION_TRY(stop("the capture is truncated", records_ == 0));
    }
  }
  return std::span<const Frame>(frames_);
}

}  // namespace ganglion::nic
