#include <sys/stat.h>

#include <cstdio>
#include <memory>

#include "base/text.h"
#include "cli/export_options.h"
#include "cli/report/export_report.h"
#include "nic/capture/reader.h"
#include "nic/packet/parser.h"
#include "nic/telemetry/export_finder.h"

namespace ganglion::cli::flows_command {
namespace {

struct Options {
  std::vector<std::string> files;
  bool json = false;
  ExportOptions exports;
};

class Printer {
 public:
  Printer(nic::ExportDecoder& decoder, bool json) : decoder_(decoder), json_(json) {}

  Status print_file(const std::string& path) {
    // Only a plain file can be looked into and then opened again.
    struct stat file {};
    if (path != "-" && stat(path.c_str(), &file) == 0 && S_ISREG(file.st_mode)) {
      auto input = nic::InputBuffer::open(path);
      GANGLION_TRY(input.status().within(path));
      GANGLION_TRY(input->fill(4).within(path));
      // No capture's magic number starts with a zero byte, and every export does.
      if (!input->window().empty() && input->window()[0] == 0)
        return print_messages(*input).within(path);
    }
    GANGLION_ASSIGN(auto reader, nic::CaptureReader::open(path));
    return print_capture(reader);
  }

 private:
  void print(const nic::ExportDatagram& datagram) {
    std::fputs(describe_export(decoder_.decode(datagram), json_).c_str(), stdout);
  }

  Status print_capture(nic::CaptureReader& reader) {
    while (true) {
      GANGLION_ASSIGN(const auto frames, reader.read());
      if (frames.empty()) break;
      for (const nic::Frame& frame : frames) {
        nic::Packet packet;
        nic::Bytes payload;
        if (parse(frame, packet, payload) != nic::ParseOutcome::kParsed) continue;
        if (const auto found = finder_.find(packet, payload, frame.time_ns)) print(found->datagram);
      }
    }
    if (!reader.warning().empty()) {
      fmt::print(stderr, "ganglion: warning: {}\n", printable(reader.warning()));
    }
    return {};
  }

  // Bare messages, one after another. After a damaged one, the next cannot be found.
  Status print_messages(nic::InputBuffer& input) {
    constexpr size_t kLargestMessage = 65535;
    while (true) {
      GANGLION_TRY(input.fill(kLargestMessage + 1));
      const nic::Bytes window = input.window();
      if (window.empty()) break;
      const nic::Bytes bytes = window.first(std::min(window.size(), kLargestMessage));
      const size_t size = nic::export_message_size(bytes);
      print({size > 0 ? bytes.first(size) : bytes, nic::Address::v4(0)});
      if (size == 0 && window.size() > bytes.size()) {
        return invalid("the rest cannot be read after a damaged message");
      }
      input.consume(size > 0 ? size : bytes.size());
    }
    return input.damage().empty() ? Status() : invalid("{}", input.damage());
  }

  nic::ExportDecoder& decoder_;
  nic::ExportFinder finder_;
  bool json_;
};

Status flows(const Options& options) {
  GANGLION_ASSIGN(auto decoding, options.exports.decoder());
  const std::string& templates = options.exports.templates;
  nic::ExporterTable table;
  if (!templates.empty()) {
    GANGLION_ASSIGN(table, nic::ExporterTable::load(templates));
  }
  nic::ExportDecoder decoder(std::move(decoding), std::move(table));
  Printer printer(decoder, options.json);
  for (const std::string& path : options.files) GANGLION_TRY(printer.print_file(path));
  if (!templates.empty()) GANGLION_TRY(decoder.table().save(templates));
  const nic::DecoderCounters counters = decoder.counters();
  fmt::print("{}\n", options.json ? counters_json(counters).add("type", "summary").str()
                                  : describe_counters(counters));
  return {};
}

const Registration kFlows([] {
  const auto options = std::make_shared<Options>();
  Command command{"flows",
                  "Print the sFlow, NetFlow and IPFIX records in captures",
                  {{"FILE", "A capture (- is standard input), or a file of bare export messages",
                    &options->files, true},
                   {"--json", "Print one JSON object a line", &options->json}},
                  [options] { return flows(*options); }};
  options->exports.declare(command.options, "A file of templates to start from and to update");
  return command;
});

}  // namespace
}  // namespace ganglion::cli::flows_command
