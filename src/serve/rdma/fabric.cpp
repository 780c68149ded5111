#include "serve/rdma/fabric.h"

#include <dlfcn.h>
#include <netdb.h>
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

#include <csignal>
#include <cstring>

#include "serve/datagram/protocol/socket_address.h"

namespace ganglion::rdma {
namespace {

constexpr int kSliceMilliseconds = 100;

// The few functions that are not inline. The library is loaded only when it is needed, since some
// of its providers spend a fifth of a second and take over signals as they load.
struct Library {
  decltype(&fi_getinfo) getinfo = nullptr;
  decltype(&fi_dupinfo) dupinfo = nullptr;
  decltype(&fi_freeinfo) freeinfo = nullptr;
  decltype(&fi_fabric) fabric = nullptr;
  decltype(&fi_strerror) strerror = nullptr;
};

Result<Library> load_library() {
  constexpr std::array kSignals{SIGSEGV, SIGBUS, SIGILL, SIGABRT, SIGINT, SIGTERM};
  std::array<struct sigaction, kSignals.size()> actions{};
  for (size_t at = 0; at < kSignals.size(); ++at) sigaction(kSignals[at], nullptr, &actions[at]);
  void* handle = dlopen("libfabric.so.1", RTLD_NOW);
  for (size_t at = 0; at < kSignals.size(); ++at) sigaction(kSignals[at], &actions[at], nullptr);
  if (handle == nullptr) return failure(Code::kUnsupported, "RDMA needs libfabric: {}", dlerror());
  Library found;
  const auto bind = [&]<typename Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(handle, name));
    return function != nullptr;
  };
  if (bind(found.getinfo, "fi_getinfo") && bind(found.dupinfo, "fi_dupinfo") &&
      bind(found.freeinfo, "fi_freeinfo") && bind(found.fabric, "fi_fabric") &&
      bind(found.strerror, "fi_strerror")) {
    return found;
  }
  return failure(Code::kUnsupported, "libfabric.so.1 lacks a function that RDMA needs");
}

const Result<Library>& library() {
  static const Result<Library> kLibrary = load_library();
  return kLibrary;
}

Status checked(ssize_t result, std::string_view doing) {
  if (result >= 0) return {};
  return failure(Code::kNetwork, "cannot {}: {}", doing,
                 library()->strerror(static_cast<int>(-result)));
}

struct Closer {
  void operator()(fi_info* info) const { library()->freeinfo(info); }
  void operator()(auto* object) const { fi_close(&object->fid); }
};
template <typename Object>
using Owned = std::unique_ptr<Object, Closer>;

template <typename Object>
Status make(Owned<Object>& owner, std::string_view doing, const auto& open) {
  Object* object = nullptr;
  GANGLION_TRY(checked(open(&object), doing));
  owner.reset(object);
  return {};
}

Result<Owned<fi_info>> find_route(const std::string& address, const std::string& provider,
                                  uint64_t flags) {
  GANGLION_TRY(library().status());
  GANGLION_ASSIGN(const datagram::SocketAddress resolved, datagram::resolve(address));
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(resolved.get(), resolved.size, host.data(), host.size(), port.data(), port.size(),
              NI_NUMERICHOST | NI_NUMERICSERV);
  const Owned<fi_info> hints(library()->dupinfo(nullptr));
  if (!hints) return failure(Code::kSystem, "libfabric is out of memory");
  hints->caps = FI_MSG;
  hints->mode = FI_CONTEXT | FI_RX_CQ_DATA;
  hints->addr_format = resolved.storage.ss_family == AF_INET ? FI_SOCKADDR_IN : FI_SOCKADDR_IN6;
  hints->ep_attr->type = FI_EP_MSG;
  hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_VIRT_ADDR;
  hints->fabric_attr->prov_name = strdup(provider.c_str());
  Owned<fi_info> info;
  GANGLION_TRY(
      make(info, fmt::format("find a device of libfabric's {} provider for {}", provider, address),
           [&](fi_info** out) {
             return library()->getinfo(FI_VERSION(1, 9), host.data(), port.data(), flags,
                                       hints.get(), out);
           }));
  return info;
}

Result<std::shared_ptr<fid_fabric>> open_fabric(const fi_info& info) {
  Owned<fid_fabric> fabric;
  GANGLION_TRY(make(fabric, "open the fabric", [&](fid_fabric** out) {
    return library()->fabric(info.fabric_attr, out, nullptr);
  }));
  return std::shared_ptr<fid_fabric>(std::move(fabric));
}

// Tells of connections that are asked for, made or ended.
class Events {
 public:
  struct Event {
    uint32_t kind = FI_NOTIFY;  // Stands for none.
    fi_info* request = nullptr;
  };

  Status open(fid_fabric* fabric) {
    fi_eq_attr attributes{.size = 64, .wait_obj = FI_WAIT_UNSPEC};
    return make(queue_, "open an event queue",
                [&](fid_eq** out) { return fi_eq_open(fabric, &attributes, out, nullptr); });
  }
  fid* id() const { return &queue_->fid; }

  Result<Event> next(int milliseconds) {
    // A peer may send some data with its request.
    alignas(fi_eq_cm_entry) std::array<char, sizeof(fi_eq_cm_entry) + 512> entry{};
    uint32_t kind = 0;
    const ssize_t result =
        milliseconds == 0
            ? fi_eq_read(queue_.get(), &kind, entry.data(), entry.size(), 0)
            : fi_eq_sread(queue_.get(), &kind, entry.data(), entry.size(), milliseconds, 0);
    if (result == -FI_EAGAIN || result == -FI_ETIMEDOUT || result == -FI_EINTR) return Event();
    if (result == -FI_EAVAIL) {
      fi_eq_err_entry error{};
      fi_eq_readerr(queue_.get(), &error, 0);
      return checked(error.err != 0 ? -std::abs(error.err) : -FI_EOTHER, "connect");
    }
    GANGLION_TRY(checked(result, "read an event"));
    return Event{kind, reinterpret_cast<fi_eq_cm_entry*>(entry.data())->info};
  }

 private:
  Owned<fid_eq> queue_;
};

class FabricPipe final : public Pipe {
 public:
  explicit FabricPipe(std::shared_ptr<fid_fabric> fabric) : fabric_(std::move(fabric)) {}
  ~FabricPipe() override {
    if (is_connected_) fi_shutdown(endpoint_.get(), 0);
  }

  Status open(fi_info* info) {
    GANGLION_TRY(events_.open(fabric_.get()));
    GANGLION_TRY(make(domain_, "open the device", [&](fid_domain** out) {
      return fi_domain(fabric_.get(), info, out, nullptr);
    }));
    GANGLION_TRY(make(region_, "register memory", [&](fid_mr** out) {
      return fi_mr_reg(domain_.get(), memory_.data(), memory_.size(), FI_SEND | FI_RECV, 0, 0, 0,
                       out, nullptr);
    }));
    fi_cq_attr attributes{.size = 16, .format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_UNSPEC};
    GANGLION_TRY(make(completions_, "open a completion queue", [&](fid_cq** out) {
      return fi_cq_open(domain_.get(), &attributes, out, nullptr);
    }));
    GANGLION_TRY(make(endpoint_, "open an endpoint", [&](fid_ep** out) {
      return fi_endpoint(domain_.get(), info, out, nullptr);
    }));
    GANGLION_TRY(checked(fi_ep_bind(endpoint_.get(), events_.id(), 0), "bind an endpoint"));
    GANGLION_TRY(checked(fi_ep_bind(endpoint_.get(), &completions_->fid, FI_TRANSMIT | FI_RECV),
                         "bind an endpoint"));
    GANGLION_TRY(checked(fi_enable(endpoint_.get()), "enable an endpoint"));
    return expect_message();
  }

  fid_ep* endpoint() const { return endpoint_.get(); }

  Status send(nic::Bytes message, const remote::Patience& patience) override {
    if (message.size() > kMaxMessage) return invalid("the message is too long");
    GANGLION_TRY(wait_until([&] { return is_connected_; }, patience));
    uint8_t* outgoing = memory_.data() + kMaxMessage;
    std::copy(message.begin(), message.end(), outgoing);
    is_sending_ = true;
    GANGLION_TRY(checked(fi_send(endpoint_.get(), outgoing, message.size(),
                                 fi_mr_desc(region_.get()), 0, &send_context_),
                         "send"));
    return wait_until([&] { return !is_sending_; }, patience);
  }

  Result<std::vector<uint8_t>> receive(const remote::Patience& patience) override {
    GANGLION_TRY(wait_until([&] { return received_.has_value(); }, patience));
    std::vector<uint8_t> message(memory_.data(), memory_.data() + *received_);
    GANGLION_TRY(expect_message());
    return message;
  }

 private:
  Status expect_message() {
    received_.reset();
    return checked(fi_recv(endpoint_.get(), memory_.data(), kMaxMessage, fi_mr_desc(region_.get()),
                           0, &receive_context_),
                   "receive");
  }

  Status wait_until(const auto& is_done, const remote::Patience& patience) {
    while (!is_done()) {
      if (patience.has_run_out()) return patience.failure();
      GANGLION_TRY(is_connected_ ? take_completion() : take_event(kSliceMilliseconds));
    }
    return {};
  }

  Status take_event(int milliseconds) {
    GANGLION_ASSIGN(const Events::Event event, events_.next(milliseconds));
    is_connected_ |= event.kind == FI_CONNECTED;
    return event.kind == FI_SHUTDOWN ? closed() : Status();
  }

  Status take_completion() {
    fi_cq_msg_entry entry{};
    const ssize_t result = fi_cq_sread(completions_.get(), &entry, 1, nullptr, kSliceMilliseconds);
    if (result == -FI_EAVAIL) return closed();
    if (result == 0 || result == -FI_EAGAIN || result == -FI_ETIMEDOUT || result == -FI_EINTR)
      return take_event(0);
    GANGLION_TRY(checked(result, "read a completion"));
    if (entry.op_context == &send_context_) {
      is_sending_ = false;
    } else {
      received_ = std::min(entry.len, kMaxMessage);
    }
    return {};
  }

  static Status closed() { return failure(Code::kNetwork, "the connection was closed"); }

  // Each is closed before those above it.
  std::shared_ptr<fid_fabric> fabric_;
  std::vector<uint8_t> memory_ = std::vector<uint8_t>(2 * kMaxMessage);  // In, and then out.
  fi_context send_context_{};
  fi_context receive_context_{};
  Events events_;
  Owned<fid_domain> domain_;
  Owned<fid_mr> region_;
  Owned<fid_cq> completions_;
  Owned<fid_ep> endpoint_;
  bool is_connected_ = false;
  bool is_sending_ = false;
  std::optional<size_t> received_;
};

class FabricListener final : public Listener {
 public:
  Status open(const std::string& address, const std::string& provider) {
    GANGLION_ASSIGN(info_, find_route(address, provider, FI_SOURCE));
    GANGLION_ASSIGN(fabric_, open_fabric(*info_));
    GANGLION_TRY(events_.open(fabric_.get()));
    const std::string doing = "listen at " + address;
    GANGLION_TRY(make(endpoint_, doing, [&](fid_pep** out) {
      return fi_passive_ep(fabric_.get(), info_.get(), out, nullptr);
    }));
    GANGLION_TRY(checked(fi_pep_bind(endpoint_.get(), events_.id(), 0), doing));
    return checked(fi_listen(endpoint_.get()), doing);
  }

  Result<std::unique_ptr<Pipe>> accept(Seconds wait) override {
    GANGLION_ASSIGN(const Events::Event event, events_.next(static_cast<int>(wait.count() * 1e3)));
    if (event.kind != FI_CONNREQ) return std::unique_ptr<Pipe>();
    const Owned<fi_info> request(event.request);
    auto pipe = std::make_unique<FabricPipe>(fabric_);
    if (const Status opened = pipe->open(request.get()); !opened.ok()) {
      if (pipe->endpoint() == nullptr) fi_reject(endpoint_.get(), request->handle, nullptr, 0);
      return opened;
    }
    GANGLION_TRY(checked(fi_accept(pipe->endpoint(), nullptr, 0), "accept"));
    return std::unique_ptr<Pipe>(std::move(pipe));
  }

 private:
  Owned<fi_info> info_;
  std::shared_ptr<fid_fabric> fabric_;
  Events events_;
  Owned<fid_pep> endpoint_;
};

}  // namespace

Status check_fabric() { return library().status(); }

Result<std::unique_ptr<Pipe>> connect_to(const std::string& address, const std::string& provider) {
  GANGLION_ASSIGN(const Owned<fi_info> info, find_route(address, provider, 0));
  GANGLION_ASSIGN(std::shared_ptr<fid_fabric> fabric, open_fabric(*info));
  auto pipe = std::make_unique<FabricPipe>(std::move(fabric));
  GANGLION_TRY(pipe->open(info.get()));
  GANGLION_TRY(checked(fi_connect(pipe->endpoint(), info->dest_addr, nullptr, 0), "connect"));
  return std::unique_ptr<Pipe>(std::move(pipe));
}

Result<std::unique_ptr<Listener>> listen_at(const std::string& address,
                                            const std::string& provider) {
  auto listener = std::make_unique<FabricListener>();
  GANGLION_TRY(listener->open(address, provider));
  return std::unique_ptr<Listener>(std::move(listener));
}

}  // namespace ganglion::rdma
