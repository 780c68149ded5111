#include "nic/device/netlink.h"

#include <libmnl/libmnl.h>
#include <linux/genetlink.h>

#include <algorithm>
#include <cerrno>
#include <vector>

namespace ganglion::nic {

Netlink::Netlink() : socket_(nullptr, mnl_socket_close) {}

Result<Netlink> Netlink::open(int bus) {
  Netlink netlink;
  netlink.socket_.reset(mnl_socket_open2(bus, SOCK_CLOEXEC));
  if (!netlink.socket_ || mnl_socket_bind(netlink.socket_.get(), 0, MNL_SOCKET_AUTOPID) != 0) {
    return errno_failure("cannot open a netlink socket");
  }
  return netlink;
}

int Netlink::descriptor() const { return mnl_socket_get_fd(socket_.get()); }

Status Netlink::ask(const Request& request, const std::function<void(Bytes)>& see) {
  std::vector<uint8_t> buffer(size_t{64} << 10);
  nlmsghdr* message = mnl_nlmsg_put_header(buffer.data());
  message->nlmsg_type = request.type;
  message->nlmsg_flags = NLM_F_REQUEST | (request.is_dump ? NLM_F_DUMP : NLM_F_ACK);
  message->nlmsg_seq = ++sequence_;
  std::memcpy(mnl_nlmsg_put_extra_header(message, request.header.size()), request.header.data(),
              request.header.size());
  if (!request.text.empty() &&
      !mnl_attr_put_strz_check(message, buffer.size(), request.text_attribute,
                               request.text.c_str())) {
    return invalid("the name is too long");
  }
  if (mnl_socket_sendto(socket_.get(), message, message->nlmsg_len) < 0) {
    return errno_failure("cannot ask the kernel");
  }

  auto visitor = see;
  const auto pass_on = [](const nlmsghdr* reply, void* context) {
    (*static_cast<decltype(visitor)*>(context))(
        {static_cast<const uint8_t*>(mnl_nlmsg_get_payload(reply)),
         mnl_nlmsg_get_payload_len(reply)});
    return MNL_CB_OK;
  };
  for (int outcome = MNL_CB_OK; outcome > MNL_CB_STOP;) {
    const ssize_t size = mnl_socket_recvfrom(socket_.get(), buffer.data(), buffer.size());
    if (size < 0 && errno == EINTR) continue;
    outcome =
        size < 0 ? MNL_CB_ERROR : mnl_cb_run(buffer.data(), size, sequence_, 0, pass_on, &visitor);
    if (outcome == MNL_CB_ERROR) return errno_failure("the kernel refused");
  }
  return {};
}

std::string text_of(Bytes value) {
  return {value.begin(), std::find(value.begin(), value.end(), 0)};
}

Result<uint32_t> multicast_group(const std::string& family, std::string_view group) {
  GANGLION_ASSIGN(Netlink netlink, Netlink::open(NETLINK_GENERIC));
  uint32_t found = 0;
  const auto see_group = [&](int /*index*/, Bytes entry) {
    uint32_t number = 0;
    std::string name;
    for_each_attribute(entry, [&](int type, Bytes value) {
      if (type == CTRL_ATTR_MCAST_GRP_ID) number = leading<uint32_t>(value);
      if (type == CTRL_ATTR_MCAST_GRP_NAME) name = text_of(value);
    });
    if (name == group) found = number;
  };
  const genlmsghdr header{.cmd = CTRL_CMD_GETFAMILY, .version = 1};
  GANGLION_TRY(netlink.ask(
      {GENL_ID_CTRL, false, bytes_of(header), CTRL_ATTR_FAMILY_NAME, family}, [&](Bytes reply) {
        for_each_attribute(after(reply, sizeof header), [&](int type, Bytes value) {
          if (type == CTRL_ATTR_MCAST_GROUPS) for_each_attribute(value, see_group);
        });
      }));
  if (found == 0) return failure(Code::kNotFound, "{} has no group '{}'", family, group);
  return found;
}

}  // namespace ganglion::nic
