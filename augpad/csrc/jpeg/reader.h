// A JPEG file in memory as a picture whose windows can be read, with its index kept between them.
#pragma once

#include <atomic>
#include <string>

#include "jpeg/decoder.h"

namespace augpad::jpeg {

// Room for one file's index. All of them together keep at most `limit` bytes.
//
// A reader takes the index out while it uses it. So there is no lock that a fork could inherit,
// and a second reader at the same moment just makes its own.
class IndexSlot {
 public:
  using Contents = std::unique_ptr<const std::vector<Byte>>;

  IndexSlot() = default;
  IndexSlot(const IndexSlot&) = delete;
  ~IndexSlot() { take(); }

  Contents take() { return exchange(nullptr); }
  void put(Contents index);

  static inline std::atomic<Index> total{0}, limit{Index{1} << 30};

 private:
  Contents exchange(Contents index);

  std::atomic<const std::vector<Byte>*> index_{nullptr};
};

class JpegReader : public WindowReader {
 public:
  struct Description {
    std::string name;  // for errors
    Bytes file;
    Header header;
    int orientation, channels;  // as in `Output`
    Bytes stored_index;         // from a pack, or empty
    IndexSlot* slot;            // or null, to keep the index only as long as this lives
  };

  explicit JpegReader(Description description) : own_(std::move(description)) {}

  Index row_stride(const Region& window) const override { return window.width() * own_.channels; }
  void read(const Region& window, Byte* target) const override;
  Index effort(const Region& window) const override;

  // The index that a pack stores, which is finer than one in memory.
  std::vector<Byte> index_to_store() const;

 private:
  void read_with_slot(const Output& output) const;
  Unreadable unreadable(const Damaged& cause) const;

  const Description own_;
  mutable IndexSlot own_slot_;
};

}  // namespace augpad::jpeg
