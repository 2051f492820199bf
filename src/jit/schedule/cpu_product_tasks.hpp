// Divides a product among cores, once its parts and its largest tile are chosen.
#pragma once

#include "jit/schedule/schedule.hpp"
#include "jit/schedule/work.hpp"

namespace accy::jit {

/// With up to so many rows the right factor is used too seldom to repay packing.
inline constexpr std::int64_t few_rows = 16;

class ProductTasks {
 public:
  /// `launch` must outlive this. `lanes` are those of a whole vector.
  ProductTasks(Launch& launch, const Work& work, int lanes, const ScheduleContext& context);

  /// Where both factors are packed. Gives the splits of the depth.
  std::int64_t divide_packed();
  /// Divides the rows first, then the columns down to the `narrowest` that stream well, and then the depth, whose
  /// splits it gives.
  std::int64_t divide_thin(std::int64_t narrowest);
  /// Gives each group of the finished launch several tiles, if they are too short to be worth a group each.
  void group_short_tiles(Launch& finished) const;

 private:
  [[nodiscard]] std::int64_t row_step() const;
  [[nodiscard]] std::int64_t height(std::int64_t blocks) const;
  [[nodiscard]] std::int64_t width(std::int64_t blocks) const;
  [[nodiscard]] std::int64_t fewest_row_blocks() const;
  void divide(std::int64_t row_blocks, std::int64_t column_blocks);
  double divide_evenly(std::int64_t splits);
  std::int64_t choose_splits();

  Launch& launch_;
  Schedule& schedule_ = launch_.schedule;
  const Product& product_ = schedule_.product.value();
  std::int64_t batches_ = launch_.stage.axes[batch_axis].extent.value;
  std::int64_t rows_ = launch_.stage.axes[row_axis].extent.value;
  std::int64_t columns_ = launch_.stage.axes[column_axis].extent.value;
  std::int64_t depth_ = launch_.stage.axes[depth_axis].extent.value;
  int lanes_;
  double cycles_;
  std::int64_t worthwhile_tasks_;
  std::int64_t tasks_;  ///< Where the work divides evenly.
};

}  // namespace accy::jit
