#include "core/base/sha256.h"

#include <openssl/evp.h>

#include "core/base/error.h"

namespace idem {

Digest sha256(std::initializer_list<std::string_view> pieces) {
  // Fetching the algorithm costs more than hashing a small request, so both live as long as the process.
  static const EVP_MD* const algorithm = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  static EVP_MD_CTX* const context = EVP_MD_CTX_new();

  bool ok =
      algorithm != nullptr && context != nullptr && EVP_DigestInit_ex2(context, algorithm, nullptr) == 1;
  for (const std::string_view piece : pieces) {
    ok = ok && EVP_DigestUpdate(context, piece.data(), piece.size()) == 1;
  }
  Digest digest{};
  if (!ok || EVP_DigestFinal_ex(context, reinterpret_cast<unsigned char*>(digest.data()), nullptr) != 1) {
    throw Error(sqlstate::internal, "OpenSSL could not compute a SHA-256 digest");
  }
  return digest;
}

std::string to_hex(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string hex(bytes.size() * 2, '0');
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const auto byte = static_cast<unsigned char>(bytes[i]);
    hex[2 * i] = digits[byte >> 4U];
    hex[2 * i + 1] = digits[byte & 0xfU];
  }
  return hex;
}

}  // namespace idem
