// The `heat` command.
#include <mpi.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <numbers>
#include <stdexcept>
#include <string>
#include <vector>

#include "slab.hpp"
#include "support/command.hpp"
#include "support/stopwatch.hpp"

namespace {

constexpr const char* usage = R"(Usage: mpirun -n RANKS heat [rows=1024] [columns=1024] [steps=1000] [out=FILE]

Cools a plate whose rows are divided among the ranks, and checks the result against the exact solution. The "out" file
gets the temperatures as raw floats, row by row. The ranks of a machine take its CUDA GPUs in turn, unless ACCY_DEVICE
is set. Point ACCY_CACHE_DIR at a folder that they all see, and only the first compiles.
)";

struct Plate {
  /// The plate starts as a sum of standing waves, each of which a step only shrinks.
  [[nodiscard]] std::vector<float> exact(int first_row, int count, int after_steps) const {
    std::vector<float> values(static_cast<std::size_t>(count) * columns);
    for (const auto& [down, across] : {std::pair{1, 1}, {2, 3}, {7, 4}}) {
      const double a = std::numbers::pi * down / (rows + 1), b = std::numbers::pi * across / (columns + 1);
      const double height = std::pow(1 - heat::rate * (4 - 2 * std::cos(a) - 2 * std::cos(b)), after_steps);
      for (std::int64_t k = 0; k < std::ssize(values); ++k) {
        const std::int64_t i = first_row + k / columns + 1, j = k % columns + 1;
        values[k] += static_cast<float>(height * std::sin(a * i) * std::sin(b * j));
      }
    }
    return values;
  }

  int rows = 1024;
  int columns = 1024;
  int steps = 1000;
  std::string out;
};

Plate plate_from(Arguments arguments, int ranks) {
  constexpr int longest_side = 32768;
  Plate plate;
  for (const std::string_view argument : arguments) {
    if (const Setting setting(argument); setting.name == "rows") {
      plate.rows = setting.number(2, longest_side);
    } else if (setting.name == "columns") {
      plate.columns = setting.number(1, longest_side);
    } else if (setting.name == "steps") {
      plate.steps = setting.number(0, 1'000'000'000);
    } else if (setting.name == "out") {
      plate.out = setting.value;
    } else {
      setting.refuse();
    }
  }
  if (plate.rows < 2 * ranks) throw std::runtime_error("each rank needs at least two rows");
  return plate;
}

accy::Device own_device() {
  MPI_Comm machine = MPI_COMM_NULL;
  int place = 0;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  MPI_Comm_rank(machine, &place);
  MPI_Comm_free(&machine);

  const accy::Device usual = accy::default_device();
  if (std::getenv("ACCY_DEVICE") != nullptr || usual.backend() != accy::Backend::cuda) return usual;
  std::vector<accy::Device> gpus = accy::devices();
  std::erase_if(gpus, [](const accy::Device& device) { return device.backend() != accy::Backend::cuda; });
  return gpus[place % gpus.size()];
}

void run(Arguments arguments) {
  int rank = 0, ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const Plate plate = plate_from(arguments, ranks);
  const auto first_row = [&](int of) { return plate.rows * of / ranks; };
  const std::vector<float> start = plate.exact(first_row(rank), first_row(rank + 1) - first_row(rank), 0);
  const accy::Device device = own_device();

  // A rehearsal by the first rank fills the cache folder, from which the others then load their code.
  const auto rehearse = [&] {
    heat::Slab slab(MPI_COMM_SELF, device, start, plate.columns);
    slab.step();
    slab.step();
    accy::wait_for_jit();
    std::printf("rank %d on %s: compiled %lu, loaded %lu\n", rank, device.name().c_str(), slab.stats().compiles,
                slab.stats().disk_hits);
  };
  if (rank == 0) rehearse();
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank != 0) rehearse();

  heat::Slab slab(MPI_COMM_WORLD, device, start, plate.columns);
  MPI_Barrier(MPI_COMM_WORLD);
  const Stopwatch watch;
  for (int step = 0; step < plate.steps; ++step) slab.step();
  device.synchronize();
  const double seconds = watch.seconds();

  std::vector<int> counts(ranks), offsets(ranks);
  for (int other = 0; other < ranks; ++other) {
    offsets[other] = first_row(other) * plate.columns;
    counts[other] = first_row(other + 1) * plate.columns - offsets[other];
  }
  std::vector<float> whole(rank == 0 ? plate.rows * plate.columns : 0);
  MPI_Gatherv(slab.temperatures().data(), counts[rank], MPI_FLOAT, whole.data(), counts.data(), offsets.data(),
              MPI_FLOAT, 0, MPI_COMM_WORLD);
  if (rank != 0) return;

  const std::vector<float> exact = plate.exact(0, plate.rows, plate.steps);
  float error = 0;
  for (std::size_t k = 0; k < whole.size(); ++k)
    error = std::isnan(whole[k]) ? INFINITY : std::max(error, std::abs(whole[k] - exact[k]));
  std::printf("%d steps of %d x %d in %.3f s; the largest error is %.1e\n", plate.steps, plate.rows, plate.columns,
              seconds, error);
  // Each step rounds, and no step enlarges an earlier error.
  if (error > 1e-6 * (plate.steps + 1)) throw std::runtime_error("the result is wrong");
  if (plate.out.empty()) return;
  std::ofstream file(plate.out, std::ios::binary);
  file.write(reinterpret_cast<const char*>(whole.data()), std::ssize(whole) * std::streamsize{sizeof(float)});
  if (!file.flush()) throw std::runtime_error(plate.out + " cannot be written");
}

}  // namespace

int main(int count, char** words) {
  // accy has threads of its own, none of which calls MPI.
  int provided = 0;
  MPI_Init_thread(&count, &words, MPI_THREAD_FUNNELED, &provided);
  // A rank that fails alone must not leave the others waiting.
  if (const int status = run_command(count, words, 0, usage, run); status != 0) MPI_Abort(MPI_COMM_WORLD, status);
  MPI_Finalize();
}
