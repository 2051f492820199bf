// The memory accesses of a bundle of threads, and the exchanges between its lanes.
#pragma once

#include <functional>
#include <map>

#include "jit/kir/builder.hpp"
#include "jit/kir/passes/bundles.hpp"

namespace accy::kir {

/// The values of a bundle's threads: a vector if they vary, and otherwise the first lane's.
struct Bundled {
  Value value{};
  Form form{};
};

/// `active` is the mask of the threads that are here, of which there is at least one. An absent one has them all.
class BundleAccesses {
 public:
  BundleAccesses(Builder& builder, int lanes, bool has_cheap_masks)
      : builder_(builder), lanes_(lanes), has_cheap_masks_(has_cheap_masks) {}

  [[nodiscard]] Value spread(const Bundled& values) const;

  Value load(MemoryId memory, const Bundled& index, const Bundled& guard, Value active);
  void store(MemoryId memory, const Bundled& index, const Bundled& values, const Bundled& guard, Value active);
  /// An `atomic` or a `compare_exchange`, lane by lane.
  Value update(const Instruction& instruction, std::span<const Bundled> operands, Value active);

  /// Each lane gets the value of the lane that `source` gives for it.
  Value permute(Value vector, const std::function<int(int)>& source);
  /// The same where the sources are known only at run time.
  Value exchange(const Bundled& values, const Bundled& sources);
  Value ballot(const Bundled& condition);

 private:
  [[nodiscard]] Value lane_of(const Bundled& values, int lane) const;
  [[nodiscard]] Value position_of(const Bundled& index, int lane) const;
  [[nodiscard]] Value mask_of(const Bundled& guard, Value active) const;
  Value each_lane(const std::function<Value(int)>& value);
  /// Runs `whole` if all lanes are set, since a CPU may be slow to access memory under a mask.
  void split(Value mask, const Builder::Block& whole, const Builder::Block& masked);
  Value update_lane(const Instruction& instruction, std::span<const Bundled> operands, int lane);

  Builder& builder_;
  int lanes_;
  bool has_cheap_masks_;
  std::map<DType, MemoryId> exchanges_;
};

}  // namespace accy::kir
