#include "serve/datagram/protocol/packet.h"

#include <openssl/evp.h>

#include <algorithm>
#include <stdexcept>

namespace ganglion::datagram {
namespace {

constexpr size_t kSessionOffset = 4;
constexpr size_t kNumberOffset = 20;

void start_packet(Buffer& out, const Header& header) {
  out = {'G', 'N', kVersion, static_cast<uint8_t>(header.type)};
  for (const uint8_t byte : header.session) out.push_back(byte);
  put_number(out, header.number, 8);
}

Bytes body_of(Bytes datagram) {
  return datagram.subspan(kHeaderSize, datagram.size() - kHeaderSize - kTagSize);
}

}  // namespace

std::optional<uint8_t> version_of(Bytes datagram) {
  if (datagram.size() < kSessionOffset || datagram[0] != 'G' || datagram[1] != 'N') {
    return std::nullopt;
  }
  return datagram[2];
}

Buffer other_version_notice() {
  return {'G', 'N', kVersion, static_cast<uint8_t>(Type::kOtherVersion)};
}

std::optional<Header> read_header(Bytes datagram) {
  if (version_of(datagram) != kVersion || datagram.size() < kHeaderSize + kTagSize ||
      datagram.size() > kMaxDatagram) {
    return std::nullopt;
  }
  return Header{static_cast<Type>(datagram[3]),
                nic::load_native<SessionId>(&datagram[kSessionOffset]),
                nic::load_be64(&datagram[kNumberOffset])};
}

void put_number(Buffer& out, uint64_t value, size_t size) {
  while (size-- > 0) out.push_back(static_cast<uint8_t>(value >> (8 * size)));
}

Codec::Codec(const Key& shared_key)
    : shared_key_(shared_key),
      signing_key_(keyed_hash(shared_key, "ganglion 1 sign")),
      cipher_(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free) {
  if (!cipher_ || EVP_CipherInit_ex(cipher_.get(), EVP_chacha20_poly1305(), nullptr, nullptr,
                                    nullptr, 1) != 1) {
    throw std::runtime_error("OpenSSL has no ChaCha20-Poly1305");
  }
}

SessionKeys Codec::keys_of(const SessionId& session) const {
  return {keyed_hash(shared_key_, "ganglion 1 client", session),
          keyed_hash(shared_key_, "ganglion 1 server", session)};
}

Bytes Codec::sign(Type type, const SessionId& session, Bytes body) {
  start_packet(signed_, {type, session});
  signed_.insert(signed_.end(), body.begin(), body.end());
  const Key tag = keyed_hash(signing_key_, "", signed_);
  signed_.insert(signed_.end(), tag.begin(), tag.begin() + kTagSize);
  return signed_;
}

std::optional<Bytes> Codec::verify(Bytes datagram) const {
  const Key tag = keyed_hash(signing_key_, "", datagram.first(datagram.size() - kTagSize));
  if (!are_equal(Bytes(tag).first(kTagSize), datagram.last(kTagSize))) return std::nullopt;
  return body_of(datagram);
}

bool Codec::run_cipher(const Key& key, Bytes header, Bytes input, uint8_t* output, bool encrypts) {
  std::array<uint8_t, 12> nonce{};
  std::copy_n(&header[kNumberOffset], 8, &nonce[4]);
  EVP_CIPHER_CTX* cipher = cipher_.get();
  int size = 0;
  return EVP_CipherInit_ex(cipher, nullptr, nullptr, key.data(), nonce.data(), encrypts) == 1 &&
         EVP_CipherUpdate(cipher, nullptr, &size, header.data(), kHeaderSize) == 1 &&
         (input.empty() || EVP_CipherUpdate(cipher, output, &size, input.data(),
                                            static_cast<int>(input.size())) == 1);
}

Bytes Codec::seal(const Key& key, const Header& header, Bytes body) {
  start_packet(sealed_, header);
  sealed_.resize(kHeaderSize + body.size() + kTagSize);
  uint8_t* tag = &sealed_[kHeaderSize + body.size()];
  int size = 0;
  if (!run_cipher(key, sealed_, body, &sealed_[kHeaderSize], true) ||
      EVP_CipherFinal_ex(cipher_.get(), tag, &size) != 1 ||
      EVP_CIPHER_CTX_ctrl(cipher_.get(), EVP_CTRL_AEAD_GET_TAG, kTagSize, tag) != 1) {
    throw std::runtime_error("OpenSSL cannot encrypt");
  }
  return sealed_;
}

std::optional<Bytes> Codec::open(const Key& key, Bytes datagram) {
  const Bytes body = body_of(datagram);
  auto tag = nic::load_native<std::array<uint8_t, kTagSize>>(datagram.last(kTagSize).data());
  int size = 0;
  if (!run_cipher(key, datagram, body, opened_.data(), false) ||
      EVP_CIPHER_CTX_ctrl(cipher_.get(), EVP_CTRL_AEAD_SET_TAG, kTagSize, tag.data()) != 1 ||
      EVP_CipherFinal_ex(cipher_.get(), tag.data(), &size) != 1) {
    return std::nullopt;
  }
  return Bytes(opened_).first(body.size());
}

bool ReplayWindow::accept(uint64_t number) {
  if (number > newest_) {
    seen_ = (number - newest_ < 64 ? seen_ << (number - newest_) : 0) | 1;
    newest_ = number;
    return true;
  }
  const uint64_t age = newest_ - number;
  if (age >= 64 || (seen_ >> age & 1) != 0) return false;
  seen_ |= uint64_t{1} << age;
  return true;
}

}  // namespace ganglion::datagram
