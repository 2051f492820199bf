// What the skeletons of products share: a group's part of the work, and the epilogue.
#pragma once

#include "jit/skeletons/scope.hpp"

namespace accy::jit {

/// Its `piece` is the split of the depth.
struct ProductShare : Share {
  Value depth_begin;
  Value depth_end;
};

/// That of the group with this number, or if it is absent, of the one that runs. Splits count fastest.
inline ProductShare product_share(Frame& frame, Value number = {}) {
  const Product& product = frame.schedule.product.value();
  number = frame.builder.cast(number ? number : frame.builder.group_id(), frame.index_type);
  if (product.splits == Size{1}) {
    ProductShare share{frame.share(number), frame.index(0), frame.extent(depth_axis)};
    share.piece = frame.index(0);
    return share;
  }
  const Value tile = frame.divide(number, product.splits_divisor);
  const Value split = number - tile * frame.size(product.splits);
  const Value begin = split * frame.size(product.split_length);
  ProductShare share{frame.share(tile), begin,
                     minimum(begin + frame.size(product.split_length), frame.extent(depth_axis))};
  share.piece = split;
  return share;
}

/// The values of all stores, for a scope at a row and at some columns, whose finished sums these are.
inline StoreValues compute_epilogue(Frame& frame, Scope& scope, Value sums) {
  scope.define(frame.schedule.product.value().sum, sums);
  StoreValues values;
  values.reserve(frame.stage.stores.size());
  for (const Store& store : frame.stage.stores) values.emplace_back(&store, scope.value(store.value));
  return values;
}

}  // namespace accy::jit
