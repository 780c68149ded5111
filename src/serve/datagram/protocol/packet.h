#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "serve/datagram/protocol/key.h"

struct evp_cipher_ctx_st;

// The packets of docs/packet-inference.md.
namespace ganglion::datagram {

constexpr uint8_t kVersion = 1;
constexpr size_t kMaxDatagram = 1200;  // With IPv6 and UDP, within the smallest MTU.
constexpr size_t kHeaderSize = 28;
constexpr size_t kTagSize = 16;
constexpr size_t kMaxBody = kMaxDatagram - kHeaderSize - kTagSize;

enum class Type : uint8_t {
  kOtherVersion = 0,  // Only the header's first four bytes.
  // Signed.
  kHello = 1,
  kWelcome = 2,
  kReset = 3,
  kFull = 4,
  // Encrypted.
  kRequest = 5,
  kAcknowledge = 6,
  kCancel = 7,
  kAnswer = 8,
};

// The sizes of the fields that come before the data in a body.
constexpr size_t kRequestFields = 6;
constexpr size_t kAcknowledgeFields = 9;
constexpr size_t kCancelFields = 4;
constexpr size_t kAnswerFields = 20;

constexpr size_t kFragmentSize = kMaxBody - kRequestFields;
constexpr size_t kMaxRequestSize = 65535;
constexpr size_t kMaxFragments = (kMaxRequestSize + kFragmentSize - 1) / kFragmentSize;
static_assert(kMaxFragments < 64, "the fragments that have arrived are one 64-bit set");

// The server sends no further than this beyond what the client has acknowledged.
constexpr size_t kAnswerWindow = 32 << 10;
// The server keeps a session, and its running request, for at least this long after a packet.
constexpr int kPatienceSeconds = 10;

using SessionId = std::array<uint8_t, 16>;
using Buffer = std::vector<uint8_t>;

struct Header {
  Type type = Type::kOtherVersion;
  SessionId session{};  // In a hello, the client's nonce.
  uint64_t number = 0;  // From 1, in each direction of a session. 0 in signed packets.
};

// Empty unless the datagram is of this version and of a size that a packet can have.
std::optional<Header> read_header(Bytes datagram);
// The version that a datagram names, if it is of this protocol at all.
std::optional<uint8_t> version_of(Bytes datagram);
Buffer other_version_notice();

// Appends the lowest `size` bytes of a number, in network order.
void put_number(Buffer& out, uint64_t value, size_t size);

struct SessionKeys {
  Key client;  // For what the client sends.
  Key server;
};

// Signs, encrypts and checks packets. For one thread. Throws if OpenSSL fails.
class Codec {
 public:
  explicit Codec(const Key& shared_key);

  SessionKeys keys_of(const SessionId& session) const;

  // The datagrams and bodies that come back are valid until the next call of the same function.
  // A datagram that goes in has passed read_header().
  Bytes sign(Type type, const SessionId& session, Bytes body = {});
  std::optional<Bytes> verify(Bytes datagram) const;
  // A key and a header's number must never be used together twice.
  Bytes seal(const Key& key, const Header& header, Bytes body);
  std::optional<Bytes> open(const Key& key, Bytes datagram);

 private:
  bool run_cipher(const Key& key, Bytes header, Bytes input, uint8_t* output, bool encrypts);

  Key shared_key_;
  Key signing_key_;
  std::unique_ptr<evp_cipher_ctx_st, void (*)(evp_cipher_ctx_st*)> cipher_;
  Buffer signed_;
  Buffer sealed_;
  std::array<uint8_t, kMaxBody> opened_{};
};

// Accepts each packet number once. One that is 64 or more behind the newest is refused.
class ReplayWindow {
 public:
  bool accept(uint64_t number);

 private:
  uint64_t newest_ = 0;
  uint64_t seen_ = 1;  // Bit i is for newest_ - i.
};

}  // namespace ganglion::datagram
